"""`pingless status`, the metrics, gRPC health and the log."""

import json
from datetime import UTC, datetime
from urllib.parse import urlsplit

import psycopg
from commands import PATIENCE_S, eventually, finish, serving, succeed
from geoip_files import write_asn
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from phones import Phone, make_batch, status_of
from prometheus_client.parser import text_string_to_metric_families
from psycopg.conninfo import conninfo_to_dict
from watching import health, log_lines, scrape


def samples(port):
    families = text_string_to_metric_families(scrape(port))
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_status_and_metrics_count_what_happened(new_study, tmp_path):
    url = new_study
    empty = succeed("status", "--database-url", url).stdout
    assert "Last upload       never" in empty
    assert "ASN database      none" in empty

    asn = write_asn(tmp_path / "asn.mmdb", {"192.0.2.0/24": (64500, "Example")})
    with serving("--database-url", url, "--geoip", asn, "--metrics", "127.0.0.1:0", "--log-format", "json") as server:
        port = next(log_lines(server))["metrics_port"]
        phone, _, gone = (Phone(server).enrol() for _ in range(3))
        phone.upload(make_batch(columns={"port": [1, 1, 70_000]}, dropped_records=7))
        gone.leave()
        status_of(gone.upload, make_batch())
        assert scrape(urlsplit(server.web_url).port) is None
        metrics = samples(port)
    expected = {
        ("pingless_calls_total", "Upload", "OK"): 1,
        ("pingless_calls_total", "Upload", "PERMISSION_DENIED"): 1,
        ("pingless_records_total", "stored"): 2,
        ("pingless_records_total", "rejected"): 1,
        ("pingless_devices", "enrolled"): 2,
        ("pingless_database_up",): 1,
    }
    assert expected.items() <= metrics.items()
    assert ("pingless_lookup_built_timestamp_seconds", "asn") in metrics

    (status,) = json.loads(succeed("status", "--database-url", url, "--format", "json").stdout)
    expected = {"trial": True, "devices": 2, "devices_active": 1, "devices_withdrawn": 1, "country_database": None}
    expected |= {"records": 2, "records_rejected": 1, "records_dropped": 7, "disk_free_bytes": None}
    assert expected.items() <= status.items()
    assert status["asn_database_age_days"] >= 0
    assert status["database_bytes"] > 10**6
    last_upload = datetime.fromisoformat(status["last_upload"])
    assert last_upload.timestamp() == metrics["pingless_last_upload_timestamp_seconds",]
    assert last_upload <= datetime.now(UTC)


def test_health_and_metrics_follow_an_outage(db, new_study):
    url = new_study
    name = conninfo_to_dict(url)["dbname"]
    with serving("--database-url", url, "--metrics", "127.0.0.1:0", "--log-format", "json") as server:
        log = log_lines(server)
        port = next(log)["metrics_port"]
        assert "--geoip" in next(log)["event"]

        def grpc_health(service=""):
            return HealthStub(server.channel).Check(HealthCheckRequest(service=service)).status

        assert grpc_health() == grpc_health("pingless.v1.StudyService") == HealthCheckResponse.SERVING
        phone = Phone(server).enrol()
        db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        db.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name])
        # More than can wait for the pool one after another before the line times out.
        uploads = [server.stub.Upload.future(phone.upload_request(make_batch())) for _ in range(60)]
        eventually(lambda: grpc_health() == HealthCheckResponse.NOT_SERVING)
        assert health(server) == health(server, "/readyz") == 503
        assert samples(port)["pingless_database_up",] == 0
        assert {upload.code() for upload in uploads} == {StatusCode.UNAVAILABLE}
        db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        eventually(lambda: grpc_health() == HealthCheckResponse.SERVING)
        eventually(lambda: health(server) == 200)
        assert phone.upload(make_batch()) == (1, 3, 0)
        server.process.terminate()
        events = [line["event"] for line in log]
        assert finish(server.process).returncode == 0
    assert events.index("The database is down") < events.index("The database is back")
    assert len(events) < 10


def test_health_fails_on_a_read_only_database_and_readiness_does_not(db, new_study):
    name = conninfo_to_dict(new_study)["dbname"]
    with serving("--database-url", new_study, "--no-maintenance") as server:
        phone, stub = Phone(server).enrol(), HealthStub(server.channel)
        told = stub.Watch(HealthCheckRequest(), timeout=PATIENCE_S)
        assert next(told).status == HealthCheckResponse.SERVING
        db.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        db.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name])
        eventually(lambda: (health(server), health(server, "/readyz")) == (503, 200))
        assert next(told).status == HealthCheckResponse.NOT_SERVING
        assert stub.Check(HealthCheckRequest(service="readiness")).status == HealthCheckResponse.SERVING
        assert status_of(stub.Check, HealthCheckRequest(service="other")) == StatusCode.NOT_FOUND
        assert "read-only" in server.stub.Upload.future(phone.upload_request(make_batch())).details()
        assert "refused: the database is read-only" in succeed("status", "--database-url", new_study).stdout
        told.cancel()

        db.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        eventually(lambda: health(server) == 200)
        assert phone.upload(make_batch()) == (1, 3, 0)


def test_health_fails_while_a_broken_table_fails_uploads(new_study):
    with (
        serving("--database-url", new_study, "--no-maintenance") as server,
        psycopg.connect(new_study, autocommit=True) as connection,
    ):
        phone = Phone(server).enrol()
        connection.execute("ALTER TABLE batches ADD CONSTRAINT broken CHECK (false)")
        assert status_of(phone.upload, make_batch()) == StatusCode.UNAVAILABLE
        assert (health(server), health(server, "/readyz")) == (503, 200)
        connection.execute("ALTER TABLE batches DROP CONSTRAINT broken")
        assert phone.upload(make_batch()) == (1, 3, 0)
        assert health(server) == 200


def test_a_database_elsewhere_keeps_a_reserve_of_the_size_that_it_is_given(new_study):
    with psycopg.connect(new_study) as connection:
        ((used,),) = connection.execute("SELECT pg_database_size(current_database())")
    flags = ("--database-url", new_study, "--database-disk", str(used + 4_000_000), "--disk-reserve", "1MB")
    with serving(*flags, "--no-maintenance") as server:
        phone = Phone(server).enrol()
        assert health(server) == 200
        for number in range(1, 10):
            assert phone.upload(make_batch(5000, number)) == (number, 5000, 0)
            if health(server) == 503:
                break
        assert status_of(phone.upload, make_batch(number=10)) == StatusCode.UNAVAILABLE
        (status,) = json.loads(succeed("status", *flags, "--format", "json").stdout)
        assert (status["room_for_uploads_bytes"], status["disk_reserve_bytes"]) == (0, 10**6)
        assert "reserve" in status["uploads_refused"]
