"""Superset's settings. This runs in Superset's own Python, in the dashboards' folder."""

import json
import logging
import os
from pathlib import Path

from pingless_filters import ChosenFilters, addresses
from pingless_logins import SecurityManager
from pingless_read_only import only_reading
from superset.utils.log import AbstractEventLogger


class _NoEvents(AbstractEventLogger):  # type: ignore[misc]
    """Discards events. Superset would otherwise write a row to SQLite for every request."""

    def log(self, *_: object, **__: object) -> None:
        pass


_secrets = json.loads(Path("secrets.json").read_text())
_public_url = os.environ["PINGLESS_PUBLIC_URL"]

SECRET_KEY = _secrets["secret_key"]
SQLALCHEMY_DATABASE_URI = f"sqlite:///{Path('superset.db').resolve()}?check_same_thread=false&timeout=60"
EVENT_LOGGER = _NoEvents()
LOG_LEVEL = logging.WARNING
SQLLAB_TIMEOUT = 300
FAB_API_SWAGGER_UI = False
CUSTOM_SECURITY_MANAGER = SecurityManager
DB_CONNECTION_MUTATOR = only_reading
BLUEPRINTS = [addresses]
# This takes the place of Jinja, which therefore never runs on the study's queries.
CUSTOM_TEMPLATE_PROCESSORS = {"postgresql": ChosenFilters}
# A picture's height is known only once it is drawn, so all are drawn at once.
FEATURE_FLAGS = {"ENABLE_TEMPLATE_PROCESSING": True, "DASHBOARD_VIRTUALIZATION": False}
# The first would regroup medians, and the second would show a name as HTML.
FEATURE_FLAGS |= {"DRILL_BY": False, "DRILL_TO_DETAIL": False}
# What the pictures are made of, and no more.
HTML_SANITIZATION_SCHEMA_EXTENSIONS = {
    "tagNames": ["style", "svg", "polyline"],
    "attributes": {
        "pre": ["className"],
        "div": ["className", "style"],
        "span": ["className"],
        "svg": ["viewBox", "preserveAspectRatio"],
        "polyline": ["className", "points"],
    },
}
# The study is the first database. Superset's check of SQL as it is typed needs a program that is not installed.
SQLLAB_DEFAULT_DBID = 1
SQL_VALIDATORS_BY_ENGINE: dict[str, str] = {}
ENABLE_PROXY_FIX = bool(_public_url)
# X-Forwarded-Port is not read, since X-Forwarded-Host has the port.
PROXY_FIX_CONFIG = {"x_for": 1, "x_proto": 1, "x_host": 1}
SESSION_COOKIE_SECURE = _public_url.startswith("https:")

# Cookies ignore the port, so two studies on one host need different names.
SESSION_COOKIE_NAME = f"pingless_{_secrets['instance']}"

# Superset's own policy admits a tracking pixel, map tiles and web fonts.
TALISMAN_CONFIG = {
    "content_security_policy": {
        "default-src": ["'self'"],
        "base-uri": ["'self'"],
        "object-src": ["'none'"],
        "img-src": ["'self'", "blob:", "data:"],
        "worker-src": ["'self'", "blob:"],
        "style-src": ["'self'", "'unsafe-inline'"],
        # Handlebars compiles the pictures' templates, and SQL Lab's grid its row numbers. Neither evaluates data.
        "script-src": ["'self'", "'strict-dynamic'", "'unsafe-eval'"],
    },
    "content_security_policy_nonce_in": ["script-src"],
    "force_https": False,
    # The host's subdomains are not ours to bind to HTTPS.
    "strict_transport_security_include_subdomains": False,
    "session_cookie_secure": SESSION_COOKIE_SECURE,
}
