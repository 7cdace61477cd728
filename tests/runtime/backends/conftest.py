import pytest

from clusters import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two workers, which offer `server` and `report`."""
    made = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        made.add_worker("server")
        made.add_worker("report")
        made.await_workers("server", "report")
        yield made
    finally:
        made.close()
