import pytest
from volunteers import unpack_agent


@pytest.fixture(scope="session")
def agent(tmp_path_factory):
    return unpack_agent(tmp_path_factory.mktemp("unpacked"))
