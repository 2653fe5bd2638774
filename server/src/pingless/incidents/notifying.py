"""Tells each destination what it has not yet heard.

There is no queue. An incident's row has its status and what each destination was last told, and any difference is due.
"""

from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from pingless.errors import PinglessError
from pingless.incidents import messages, store
from pingless.incidents.destinations import Destination, destinations
from pingless.storage import advisory, terms
from pingless.storage.database import Database

# More than this at once go as one message.
_MOST_MESSAGES = 3
_IS_DUE = f"""
    {store.IS_NEWS} AND status IS DISTINCT FROM told ->> %(key)s AND CASE status
        WHEN 'retracted' THEN told ? %(key)s
        WHEN 'merged' THEN told ->> %(key)s = 'open'
        ELSE true
    END
"""


def notify(database: Database, urls: Sequence[str]) -> int:
    """Sends what is due, and returns the number of messages. A destination that fails does not hold up the others."""
    study = database.run(terms.current_terms).name
    with database.connect() as connection:
        advisory.lock(connection, advisory.NOTIFICATIONS, wait=True)
        return _to_each(urls, lambda destination: _tell(connection, destination, study))


def send_trial(database: Database, urls: Sequence[str]) -> int:
    message = messages.trial(database.run(terms.current_terms).name)

    def send(destination: Destination) -> int:
        destination.send(message)
        return 1

    return _to_each(urls, send)


def _tell(connection: psycopg.Connection[Any], destination: Destination, study: str) -> int:
    destination.check()
    due = store.incidents(connection, _IS_DUE, key=destination.key)
    batches = [due] if len(due) > _MOST_MESSAGES else [[each] for each in due]
    for batch in batches:
        destination.send(messages.digest(batch, study) if batch[1:] else messages.about(batch[0], study))
        # After the sending, so a crash between the two repeats a message and never loses one.
        with connection.transaction():
            connection.cursor().executemany(
                "UPDATE incidents SET told = told || %s WHERE id = %s",
                [(Jsonb({destination.key: each.status}), each.id) for each in batch],
            )
    return len(batches)


def _to_each(urls: Sequence[str], send: Callable[[Destination], int]) -> int:
    sent, failures = 0, []
    for destination in destinations(urls):
        try:
            sent += send(destination)
        except PinglessError as error:
            failures.append(f"{destination.name}: {error}")
    if failures:
        raise PinglessError(f"cannot notify {'; '.join(failures)}")
    return sent
