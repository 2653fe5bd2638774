"""Limits guesses at passwords, and lets a login be ended. This runs in Superset's own Python.

Superset's cookies and API tokens are only signed, so a copy would work until it expired. Here each also names a row of
`pingless_logins`, and works only while that row is there.
"""

import ipaddress
import math
import secrets
import time
from datetime import timedelta
from typing import Any

from flask import Response, after_this_request, current_app, request, session
from flask_login import user_logged_in, user_logged_out
from itsdangerous import URLSafeSerializer
from limits import parse, storage, strategies
from pingless_read_only import is_reader
from sqlalchemy import text
from superset.security import SupersetSecurityManager

_WRONG_PASSWORDS = parse("10 per 10 minutes")
_LIFETIME = timedelta(days=31)
_BROWSER_KNOWN_FOR = timedelta(days=365)
# Triggers end a user's logins however the user is changed. Superset's migrations may drop them, so they are created at
# each start.
_TABLE = (
    "CREATE TABLE IF NOT EXISTS pingless_logins (id TEXT PRIMARY KEY, user_id INTEGER NOT NULL, ends REAL NOT NULL)",
    """CREATE TRIGGER IF NOT EXISTS pingless_user_changed AFTER UPDATE OF password, active ON ab_user
    WHEN new.password IS NOT old.password OR new.active IS NOT old.active
    BEGIN DELETE FROM pingless_logins WHERE user_id = old.id; END""",
    """CREATE TRIGGER IF NOT EXISTS pingless_user_deleted AFTER DELETE ON ab_user
    BEGIN DELETE FROM pingless_logins WHERE user_id = old.id; END""",
)

_limiter = strategies.MovingWindowRateLimiter(storage.MemoryStorage())


class SecurityManager(SupersetSecurityManager):  # type: ignore[misc]
    def auth_user_db(self, username: str, password: str) -> Any:
        """Checks a password for the form or the API, and limits wrong guesses. Superset's own limit covers neither."""
        cookie = f"{current_app.config['SESSION_COOKIE_NAME']}_browser"
        proof = URLSafeSerializer(current_app.secret_key, salt="known browser").dumps(username)
        # A browser in which this user has logged in before has its own limit, so no stranger can lock it out.
        is_known = secrets.compare_digest(request.cookies.get(cookie, "").encode(), proof.encode())
        caller = proof if is_known else _network_of(request.remote_addr)
        if not _limiter.test(_WRONG_PASSWORDS, caller):
            after_this_request(lambda _: _too_many_requests(caller))
            return None
        user = super().auth_user_db(username, password)
        if user is None:
            _limiter.hit(_WRONG_PASSWORDS, caller)
        else:
            after_this_request(lambda response: _with_cookie(response, cookie, proof))
        return user

    def get_schemas_accessible_by_user(self, database: Any, *given: Any, **more: Any) -> set[str]:
        """Offers only the study's schema that can be read, which SQL Lab then chooses by itself."""
        schemas = set(super().get_schemas_accessible_by_user(database, *given, **more))
        return schemas & {"dashboards"} if is_reader(database.url_object) else schemas

    def create_login_manager(self, app: Any) -> Any:
        manager = super().create_login_manager(app)
        manager.user_loader(lambda user_id: self.load_user(user_id) if self._is_valid(session.get("login")) else None)
        user_logged_in.connect(lambda _, user: session.update(login=self._begin(user.id)), weak=False)
        user_logged_out.connect(lambda _, user: self._end(session.pop("login", None)), weak=False)
        return manager

    def create_jwt_manager(self, app: Any) -> Any:
        manager = super().create_jwt_manager(app)
        manager.additional_claims_loader(lambda user_id: {"login": self._begin(int(user_id))})
        manager.token_in_blocklist_loader(lambda _, claims: not self._is_valid(claims.get("login")))
        return manager

    def create_logins_table(self) -> None:
        for statement in _TABLE:
            self._change(statement)

    def _begin(self, user_id: int) -> str:
        login, now = secrets.token_hex(16), time.time()
        self._change("DELETE FROM pingless_logins WHERE ends < :now", now=now)
        row = {"id": login, "user_id": user_id, "ends": now + _LIFETIME.total_seconds()}
        self._change("INSERT INTO pingless_logins VALUES (:id, :user_id, :ends)", **row)
        return login

    def _is_valid(self, login: str | None) -> bool:
        query = text("SELECT 1 FROM pingless_logins WHERE id = :id AND ends > :now")
        return bool(self.session.execute(query, {"id": login, "now": time.time()}).scalar())

    def _end(self, login: str | None) -> None:
        self._change("DELETE FROM pingless_logins WHERE id = :id", id=login)

    def _change(self, statement: str, **values: object) -> None:
        self.session.execute(text(statement), values)
        self.session.commit()


def _network_of(remote: str | None) -> str:
    """The key by which guesses are counted: an IPv4 address, or the IPv6 /56 that one subscriber may have."""
    try:
        address = ipaddress.ip_address(remote or "")
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 56), strict=False))


def _too_many_requests(caller: str) -> Any:
    seconds = max(1, math.ceil(_limiter.get_window_stats(_WRONG_PASSWORDS, caller).reset_time - time.time()))
    message = f"Too many wrong passwords. Try again in {math.ceil(seconds / 60)} min.\n"
    return Response(message, 429, {"Retry-After": str(seconds)}, mimetype="text/plain")


def _with_cookie(response: Any, name: str, value: str) -> Any:
    secure = current_app.config["SESSION_COOKIE_SECURE"]
    response.set_cookie(name, value, _BROWSER_KNOWN_FOR, secure=secure, httponly=True, samesite="Strict")
    return response
