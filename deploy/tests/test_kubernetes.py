"""deploy/kubernetes: its manifests, and their pods run as processes on an external database."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from types import SimpleNamespace

import kubernetes_validate
import psycopg
import pytest
import yaml
from bubblewrap import ROOT, TOOLS, Container, image, show_folder, write_etc
from commands import eventually
from holding import held_at
from network import Network
from volunteers import HOST_NAME, NAMES, PUBLIC_ADDRESSES, Volunteer, publish_look_up_files

from pingless.storage.database import open_database

REPLICAS = ["10.1.0.11", "10.1.0.12"]
GEOIP, DB_IP = "10.1.0.5", "203.0.113.9"


@pytest.fixture(scope="module")
def manifests():
    done = subprocess.run([TOOLS / "kustomize", "build", ROOT / "deploy/kubernetes"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout)}


@pytest.mark.parametrize("release", ["1.31", "1.37"])
def test_the_manifests_fit_kubernetes_schemas(manifests, release):
    assert len(manifests) == 16
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, release, strict=True)


def test_they_name_this_release_and_each_selector_finds_a_pod(manifests):
    pods = [each["spec"]["template"] for each in manifests.values() if "template" in each.get("spec", ())]
    assert {pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in pods} == {version("pingless")}
    names = {pod.get("metadata", {}).get("labels", {}).get("app.kubernetes.io/name") for pod in pods}
    assert set(re.findall(r"app.kubernetes.io/name: (\S+)", yaml.dump(list(manifests.values())))) == names - {None}


class Cluster(ExitStack):
    def __init__(self, manifests, folder, secrets):
        super().__init__()
        self.manifests, self.folder, self.secrets = manifests, folder, secrets
        self.network = self.enter_context(Network())
        self.etc = write_etc(folder / "etc", NAMES | {"server": REPLICAS, "geoip": [GEOIP]})

    def _variables(self, spec):
        def data(name):
            return self.manifests["ConfigMap", name]["data"] | {"PINGLESS_HOST": HOST_NAME}

        variables = {}
        for source in spec.get("envFrom", ()):
            ((kind, named),) = source.items()
            variables |= {"secretRef": self.secrets.get, "configMapRef": data}[kind](named["name"])
        for each in spec.get("env", ()):
            source = each.get("valueFrom", {}).get("configMapKeyRef")
            variables[each["name"]] = data(source["name"])[source["key"]] if source else each["value"]
        return variables

    def pod(self, name, *addresses):
        """Returns its main container, once it is ready."""
        spec = self.manifests["Deployment", name]["spec"]["template"]["spec"]
        host, own = self.network.host(*addresses), self.folder / addresses[0]
        own.mkdir()
        for setting in spec["securityContext"]["sysctls"]:
            host.set(setting["name"], setting["value"])
        volumes = {each["name"]: (own if "emptyDir" in each else self.folder) for each in spec.get("volumes", ())}
        for each in (*spec.get("initContainers", ()), *spec["containers"]):
            built = image(re.search(r"/pingless-(\w+):", each["image"])[1])
            # The database then says which pod a connection is from.
            variables = built.variables | self._variables(each) | {"PGAPPNAME": addresses[0]}
            read_only, writable = self.etc | built.files, {"/database": self.folder / "database/postgres-17"}
            for mount in each.get("volumeMounts", ()):
                (source := volumes[mount["name"]] / mount["name"]).mkdir(exist_ok=True)
                (read_only if mount.get("readOnly") else writable)[mount["mountPath"]] = source
            user, log = spec["securityContext"]["runAsUser"], own / f"{each['name']}.log"
            container = Container(host, user, variables, read_only, writable, log, built.folder)
            container.command = [
                re.sub(r"\$\((\w+)\)", lambda name, known=variables: known[name[1]], word) for word in each["command"]
            ]
            self.callback(container.kill)
            container.start(*container.command)
            container.probe = _probe(each)
            if container.probe:
                container.wait_until(*container.probe)
        return container


def _probe(spec):
    probe = spec.get("startupProbe") or spec.get("readinessProbe", {})
    if "exec" in probe:
        return probe["exec"]["command"]
    if get := probe.get("httpGet"):
        port = {each["name"]: each["containerPort"] for each in spec["ports"]}.get(get["port"], get["port"])
        return ["curl", "-sf", f"http://127.0.0.1:{port}{get['path']}"]
    return None


@pytest.fixture(scope="module")
def study(manifests, agent, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "study").mkdir()
    (folder / "study/study.toml").write_text(
        'name = "National study"\nconsent_text = "The text."\nretention_days = 90\n'
    )
    publish_look_up_files(folder / "look-up")
    secrets = {
        "PINGLESS_DATABASE_URL": "postgresql://pingless@/study?host=/database",
        "PINGLESS_ARCHIVE": "/srv/files/archive",
        "PINGLESS_DOWNLOAD_URL": f"http://{DB_IP}:8000",
    }
    with open_database(folder / "database") as database, Cluster(manifests, folder, {"secrets": secrets}) as cluster:
        with database.connect() as connection:
            connection.execute("CREATE DATABASE study")
        url = psycopg.conninfo.make_conninfo(database.conninfo, dbname="study")
        # Servers start without the files' maker.
        with show_folder(cluster.network.host(DB_IP), folder / "look-up"):
            cluster.pod("geoip", GEOIP)
        with psycopg.connect(url, autocommit=True) as db:
            assert manifests["Deployment", "server"]["spec"]["replicas"] == len(REPLICAS)
            servers = {address: cluster.pod("server", address) for address in REPLICAS}
            cluster.pod("proxy", "10.1.0.3", *PUBLIC_ADDRESSES)
            authority = folder / "certificates/caddy/pki/authorities/local/root.crt"
            volunteer = Volunteer(cluster.network, "198.51.100.77", folder / "volunteer", cluster.etc, agent, authority)
            eventually(lambda: volunteer.attempt("curl", "-sf", f"https://{HOST_NAME}/healthz").returncode == 0)
            volunteer.join(servers[REPLICAS[0]].log.read_text())
            yield SimpleNamespace(cluster=cluster, url=url, db=db, servers=servers, volunteer=volunteer)


def test_a_replica_killed_in_the_middle_of_an_upload_loses_and_doubles_nothing(study):
    volunteer, measured = study.volunteer, []
    for step in ("rows", "commit"):
        measured += volunteer.measure(20)
        with ThreadPoolExecutor() as threads, held_at(study.url, step) as backend:
            uploading = threads.submit(volunteer.attempt, *volunteer.agent("upload"))
            ((address,),) = study.db.execute(
                "SELECT application_name FROM pg_stat_activity WHERE pid = %s", [backend()]
            )
            doomed = study.servers[address]
            doomed.kill()
            assert uploading.result().returncode == 1
        # The proxy still has both addresses.
        volunteer.run(*volunteer.agent("upload"))
        stored = study.db.execute("SELECT rtt_ms, isp FROM measurements ORDER BY rtt_ms").fetchall()
        assert stored == [(time, "Carrier") for time in sorted(measured)]
        doomed.start(*doomed.command)
        doomed.wait_until(*doomed.probe)


def test_maintenance_is_one_pods_work(study, manifests):
    assert manifests["Deployment", "maintenance"]["spec"]["replicas"] == 1
    study.db.execute("INSERT INTO measurements (time, device_id, kind, outcome) VALUES ('2020-01-01', 1, 'tcp', 'ok')")
    # A server that did maintenance would apply retention as it starts.
    server = study.servers[REPLICAS[0]]
    server.kill()
    server.start(*server.command)
    server.wait_until(*server.probe)
    expired = "SELECT FROM measurements WHERE time < '2021-01-01'"
    assert study.db.execute(expired).rowcount
    study.cluster.pod("maintenance", "10.1.0.4")
    eventually(lambda: not study.db.execute(f"{expired} UNION ALL SELECT FROM archive_holdings").rowcount)
    eventually((study.cluster.folder / "files/archive/_pingless.json").exists)
    eventually(lambda: list((study.cluster.folder / "backups").glob("*.backup")))
    study.volunteer.run(*study.volunteer.agent("leave", "--yes"))
    ((tombstone,),) = study.db.execute("SELECT key_hash FROM withdrawals")
    eventually(lambda: tombstone.hex() in (study.cluster.folder / "files/withdrawals.ledger").read_text())
