"""When a month may be published, and what its tables leave out."""

from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest
from psycopg.rows import dict_row
from studies import insert

from pingless.analysis import Study, latency
from pingless.disclosure import public_tables
from pingless.disclosure.publishing import publish
from pingless.errors import PinglessError
from pingless.storage.database import Database

MARCH = datetime(2024, 3, 5, tzinfo=UTC)


def test_a_month_waits_35_days_for_late_uploads(db, url, monkeypatch):
    def tables_on(today, *period):
        class Clock(datetime):
            @classmethod
            def now(cls, _):
                return today

        monkeypatch.setattr(public_tables, "datetime", Clock)
        return public_tables.public_tables(Study.of(Database(url)), *period)

    insert(db, [{"device": device} for device in range(5)], time=MARCH)
    ready = datetime(2024, 4, 1, tzinfo=UTC) + timedelta(35)
    with pytest.raises(PinglessError, match="2024-03 will be ready on 2024-05-06"):
        tables_on(ready - timedelta(seconds=1), date(2024, 3, 1), date(2024, 3, 31))
    assert tables_on(ready - timedelta(seconds=1)).num_rows == 0
    assert set(tables_on(ready)["month"].to_pylist()) == {"2024-03"}


def test_no_table_has_a_connect_that_ended_at_a_proxy_or_a_simulation_beside_real_devices(db, url):
    rows = [
        {"device": f"{isp}{device}", "isp": isp, "rtt_ms": ms, "tls_first_byte_ms": 100, "kind": kind}
        for isp, devices, ms in (("Proxied", 20, 5), ("Honest", 6, 95))
        for device in range(devices)
        for kind in ("tcp", "quic")
    ]
    insert(db, [*rows, *({"device": device, "source": "synthetic"} for device in range(5))], time=MARCH, app="app")
    # By April the proxy has gone.
    insert(db, [row | {"rtt_ms": 90} for row in rows], time=MARCH + timedelta(31), app="app")
    study = Study.of(Database(url))
    tables = public_tables.public_tables(study).to_pandas()
    march = tables[tables.month == "2024-03"]
    connects = march[march.kind == "tcp"]
    assert (set(connects.table), set(connects.device_median_ms)) == (set(public_tables.TABLES), {95})
    assert "Proxied" in set(march[march.kind == "quic"].isp)
    assert "Proxied" in set(tables[(tables.month == "2024-04") & (tables.kind == "tcp")].isp)

    db.execute("DELETE FROM measurements WHERE rtt_ms = 90")
    summary = latency(study, "isp", counts=True).set_index("isp")
    assert summary.loc["Proxied", ["attempts", "samples", "excluded", "excluded_proxy"]].tolist() == [20, 0, 20, 20]
    assert list(latency(study, "isp", metric="first-byte")["device_median_ms"]) == [100, 100]


def test_a_month_whose_figures_were_lost_in_a_restore_gets_no_second_edition(new_study):
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"device": device} for device in range(5)], time=MARCH)
        db.execute("INSERT INTO publications (month, retracted, figures) VALUES ('2024-03', true, '[]')")
        with pytest.raises(PinglessError, match="second edition"):
            publish(Database(new_study), MARCH.date())
        assert db.execute("SELECT retracted FROM publications").fetchall() == [{"retracted": True}]
