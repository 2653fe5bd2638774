"""Makes Arrow columns of numpy ones. Most batches are small, so the number of calls into Arrow is what costs."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from pingless.ingest.columns import Numbers
from pingless.record.buffers import positions, strings

# References that count from 1, and the texts that they refer to.
Texts = tuple[Numbers, Iterable[str | None]]


def labelled(values: Numbers, label_of: Mapping[int, str]) -> Texts:
    """An enum's numbers as references to its labels. A number that has no label becomes unknown."""
    highest = max(label_of)
    return values * ((values > 0) & (values <= highest)), map(label_of.get, range(1, highest + 1))


def texts(columns: Mapping[str, Texts]) -> dict[str, pa.Array]:
    """Resolves the references of all these columns with one call into Arrow."""
    entries: list[str | None] = []
    wanted = []
    for references, table in columns.values():
        wanted.append(references + len(entries))
        entries += [None, *table]
    joined = strings(entries).take(positions(np.concatenate(wanted)))
    count = len(joined) // len(columns)
    return {name: joined.slice(i * count, count) for i, name in enumerate(columns)}
