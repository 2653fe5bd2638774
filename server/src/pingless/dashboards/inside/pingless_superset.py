"""Prepares Superset and hands it to Gunicorn. This runs in Superset's own Python, in the dashboards' folder."""

import ctypes
import json
import signal
from importlib.metadata import version
from pathlib import Path
from typing import Any

from flask import g
from flask_migrate import upgrade
from superset.app import create_app

_PR_SET_PDEATHSIG = 1
_PREPARED = Path("prepared-for")


def prepared() -> Any:
    # However the command that started this ends, Superset ends too.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    app = create_app()
    with app.test_request_context():
        # These can be imported only once the application exists.
        from superset import appbuilder, db, security_manager
        from superset.commands.importers.v1.assets import ImportAssetsCommand

        if not _PREPARED.exists() or _PREPARED.read_text() != version("apache-superset"):
            upgrade()
            appbuilder.add_permissions(update_perms=True)
            security_manager.sync_role_definitions()
            db.session.commit()
            _PREPARED.write_text(version("apache-superset"))
        security_manager.create_logins_table()
        password = json.loads(Path("secrets.json").read_text())["admin_password"]
        g.user = security_manager.find_user("admin") or security_manager.add_user(
            "admin", "Study", "Admin", "admin@pingless.invalid", security_manager.find_role("Admin"), password
        )
        ImportAssetsCommand(json.loads(Path("bundle.json").read_text())).run()
    return app
