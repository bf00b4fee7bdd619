import itertools
from contextlib import closing

import pytest

from tests.collector.clickhouse.cluster.samples import sample_requests
from tests.collector.clickhouse.cluster.servers import CLUSTER, current_engine, debian_cluster
from tests.support.database import Database
from turnscope_collector.clickhouse.schema import initialise

_numbers = itertools.count()


@pytest.fixture(scope="session")
def two_shards(tmp_path_factory):
    with debian_cluster(tmp_path_factory.mktemp("debian")) as nodes:
        yield nodes


@pytest.fixture(scope="session")
def chdb(tmp_path_factory):
    with current_engine(tmp_path_factory.mktemp("chdb")) as nodes:
        yield nodes


@pytest.fixture(scope="session", params=["two_shards", "chdb"])
def nodes(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def new_database():
    def create(nodes):
        name = f"test_{next(_numbers)}"
        url, *others = [f"{node.address}/{name}" for node in nodes]
        initialise(url, CLUSTER, others)
        return url

    return create


@pytest.fixture
def url(nodes, new_database):
    """An empty database, on each engine in turn."""
    return new_database(nodes)


@pytest.fixture(scope="session")
def one_machine(tmp_path_factory):
    """All the sample traces in one DuckDB file."""
    with closing(Database(tmp_path_factory.mktemp("one") / "one.duckdb")) as database:
        for request in sample_requests():
            database.store.add(request.decoded())
        yield database
