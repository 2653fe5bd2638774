"""Other projects' servers, on loopback."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import httpx
from commands import eventually
from psycopg.conninfo import conninfo_to_dict

TOOLS = Path(__file__).parents[2] / "build/tools"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command, environment, log):
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, cwd=log.parent, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _get(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False)
    return httpx.Response(503, json={})


@contextmanager
def object_store(folder):
    (folder / "data/study").mkdir(parents=True)
    address, user, password = f"127.0.0.1:{free_port()}", "tester", "not-a-secret"
    settings = {"ROOT_USER": user, "ROOT_PASSWORD": password, "UPDATE": "off", "BROWSER": "off", "CI_CD": "on"}
    environment = {f"MINIO_{name}": value for name, value in settings.items()} | {"HOME": str(folder)}
    with _running([TOOLS / "services/bin/minio", "server", "--address", address, "data"], environment, folder / "log"):
        eventually(lambda: _get(f"http://{address}/minio/health/cluster").is_success)
        yield {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": password}


@contextmanager
def pgbouncer(folder, url, **settings):
    """A real PgBouncer in front of the database at `url`. Gives the URL that leads through it."""
    given, port = conninfo_to_dict(url), free_port()
    # Its user namespace cannot follow another process's /proc/PID/fd, and the real path may be too long for a socket.
    (folder / "sockets").symlink_to(Path(given["host"]).resolve())
    lines = [
        "[databases]",
        f"study = host=/proc/self/cwd/sockets port={given['port']} dbname={given['dbname']} user={given['user']}",
        "[pgbouncer]",
        *("listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir =", "auth_type = any"),
        *(f"{name} = {value}" for name, value in settings.items()),
    ]
    (folder / "pgbouncer.ini").write_text("\n".join([*lines, ""]))
    # It refuses to run as root.
    command = ["unshare", "--user", "--map-user=65534", TOOLS / "pgbouncer", "pgbouncer.ini"]
    pooled = f"postgresql://{given['user']}@127.0.0.1:{port}/study"
    with _running(command, {"PATH": os.environ["PATH"]}, log := folder / "pgbouncer.log") as process:
        eventually(lambda: process.poll() is not None or "process up" in log.read_text())
        assert process.poll() is None, log.read_text()
        yield pooled


@contextmanager
def spark_cluster(folder):
    """A standalone master and two workers, each a process of its own with one core."""
    port, web = free_port(), free_port()
    master = f"spark://127.0.0.1:{port}"
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
    (folder / "spark-defaults.conf").write_text(
        f"spark.driver.extraJavaOptions {quick}\nspark.executor.extraJavaOptions {quick}\n"
        "spark.sql.shuffle.partitions 2\nspark.scheduler.minRegisteredResourcesRatio 1\nspark.cores.max 2\n"
        "spark.master.rest.enabled false\n"
        # On so few rows, compiling each query and replanning it take longer than running it.
        "spark.sql.codegen.wholeStage false\nspark.sql.adaptive.enabled false\nspark.locality.wait 0\n"
    )
    home = Path(find_spec("pyspark").origin).parent
    variables = {
        "JAVA_HOME": str(TOOLS / "jdk/lib/jvm"),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PATH": os.environ["PATH"],
    }
    daemons = variables | {"SPARK_HOME": str(home), "SPARK_DAEMON_JAVA_OPTS": quick, "PYSPARK_PYTHON": sys.executable}

    def state():
        answer = _get(f"http://127.0.0.1:{web}/json/")
        # While it starts, it answers with a page.
        return answer.json() if "json" in answer.headers.get("content-type", "") else {}

    with ExitStack() as running:

        def start(name, role, *flags):
            command = [home / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1", *flags]
            running.enter_context(_running(command, daemons, folder / f"{name}.log"))

        start("master", "master.Master", "--port", str(port), "--webui-port", str(web))
        eventually(state)
        for name in ("one", "two"):
            flags = ["--cores", "1", "--memory", "1g", "--webui-port", "0", "--work-dir", folder / name, master]
            start(name, "worker.Worker", *flags)
        eventually(lambda: state().get("aliveworkers") == 2)
        yield SimpleNamespace(master=master, variables=variables, folder=folder)
