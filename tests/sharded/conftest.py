import pytest
from distributed import Client, LocalCluster

from crowdbayes.kinds.classes.sharded import cluster


@pytest.fixture(scope="module")
def client():
    with cluster.local_client(2) as opened:
        yield opened


@pytest.fixture
def machines():
    """Two worker processes."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as started, Client(started) as opened:
        yield opened
