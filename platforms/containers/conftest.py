import pytest
from bubblewrap import show_folder
from machine import DB_IP, Machine, build, copy_working_tree
from network import Network
from volunteers import publish_look_up_files, unpack_agent


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    copy_working_tree(clone := tmp_path_factory.mktemp("source"))
    build(clone, "current", "proxy", "server", "dashboards")


@pytest.fixture(scope="module")
def machine(images, tmp_path_factory):
    """A stand-in for DB-IP's server is on its network, and shows the folder `db_ip`."""
    folder = tmp_path_factory.mktemp("machine")
    publish_look_up_files(folder / "db-ip")
    with (
        Network() as network,
        show_folder(network.host(DB_IP), folder / "db-ip"),
        Machine(network, folder, unpack_agent(folder / "agent")) as machine,
    ):
        machine.db_ip = folder / "db-ip"
        yield machine
