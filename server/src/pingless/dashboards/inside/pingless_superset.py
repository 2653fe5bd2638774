"""Prepares Superset and hands it to Gunicorn. This runs in Superset's own Python, in the dashboards' folder."""

import ctypes
import json
import signal
from importlib.metadata import version
from pathlib import Path
from typing import Any

from flask import g
from flask_migrate import upgrade
from sqlalchemy import event
from superset.app import create_app
from werkzeug.security import check_password_hash

_PR_SET_PDEATHSIG = 1
_PREPARED = Path("prepared-for")
# It tells the command that the first password is no longer worth printing.
_PASSWORD_CHANGED = Path("password-changed")
_FROM_A_NAME = 5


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
        _PASSWORD_CHANGED.unlink(missing_ok=True)
        if not check_password_hash(g.user.password, password):
            _PASSWORD_CHANGED.touch()
        bundle = json.loads(Path("bundle.json").read_text())
        ImportAssetsCommand(bundle).run()
        _remove_retired({json.loads(file).get("uuid") for file in bundle.values()})
        _share_at_once()
    return app


def _remove_retired(shipped: set[str]) -> None:
    """Removes the charts and datasets that only an earlier release shipped, unless someone has built on them."""
    from superset import db
    from superset.connectors.sqla.models import SqlaTable
    from superset.models.slice import Slice

    def is_retired(made: Any) -> bool:
        # What is shipped has an id that is made from its name. Superset's own are random.
        return bool(made.uuid.version == _FROM_A_NAME and str(made.uuid) not in shipped)

    for dataset in filter(is_retired, db.session.query(SqlaTable).filter(SqlaTable.table_name.startswith("Pingless"))):
        charts = db.session.query(Slice).filter_by(datasource_type="table", datasource_id=dataset.id).all()
        unused = [chart for chart in charts if is_retired(chart) and not chart.dashboards]
        for made in [*unused, dataset] if unused == charts else unused:
            db.session.delete(made)
    db.session.commit()


def _share_at_once() -> None:
    """Lets a new user log in, and the team open a new dashboard, without a further box to tick."""
    from superset import security_manager
    from superset.models.dashboard import Dashboard

    for model, flag in ((security_manager.user_model, "active"), (Dashboard, "published")):
        event.listen(model, "before_insert", lambda _, __, made, flag=flag: setattr(made, flag, True))
