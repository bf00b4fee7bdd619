"""Setting a database up, and being told what is wrong with it."""

import pytest
from typer.testing import CliRunner

from tests.collector.clickhouse.cluster.comparing import assert_same_views, reading
from tests.collector.clickhouse.cluster.servers import CLUSTER
from tests.support.otlp import turn
from turnscope.cli.main import app
from turnscope_collector.clickhouse.counters import FORMAT, SchemaError, set_counter
from turnscope_collector.clickhouse.schema import initialise
from turnscope_collector.clickhouse.server import PASSWORD_VARIABLE, USER_VARIABLE, RefusedError
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.shipping import ship_whole
from turnscope_schemas.errors import InvalidInputError


def test_a_file_is_shipped_to_one_node_and_survives_an_upgrade(nodes, db):
    url = f"{nodes[0].address}/alone"
    db.replay("forks")
    db.close()
    for command in (["init"], ["ship", "--db", str(db.path)], ["init"]):
        assert CliRunner().invoke(app, ["cluster", *command, "--clickhouse", url]).exit_code == 0
    db.__init__(db.path)
    assert_same_views(url, db)
    with pytest.raises(SchemaError, match="was made for one node"):
        initialise(url, CLUSTER)


def test_a_database_without_the_schema_or_with_a_newer_one_says_so(nodes, url):
    with pytest.raises(SchemaError, match="no turnscope schema; run `turnscope cluster init`"):
        reading(f"{nodes[0].address}/missing").rows("SELECT 1")
    set_counter(Session(url), "format", FORMAT + 1)
    for use in (lambda: reading(url).rows("SELECT 1"), lambda: initialise(url, None, [url] * (len(nodes) - 1))):
        with pytest.raises(SchemaError, match="upgrade turnscope"):
            use()


def test_a_cluster_must_be_known_and_all_its_nodes_reachable(two_shards):
    url = f"{two_shards[0].address}/unmade"
    with pytest.raises(InvalidInputError, match=f"knows no cluster typo; it knows {CLUSTER}"):
        initialise(url, "typo")
    with pytest.raises(InvalidInputError, match="--node"):
        initialise(url, CLUSTER)


def test_credentials_come_from_the_environment_and_stay_out_of_messages(two_shards, new_database, monkeypatch):
    url = new_database(two_shards)
    monkeypatch.setenv(USER_VARIABLE, "analyst")
    monkeypatch.setenv(PASSWORD_VARIABLE, "s3cret-wörd")
    assert reading(url).value("SELECT count() FROM turns") == 0
    monkeypatch.setenv(PASSWORD_VARIABLE, "s3cret-but-wrong")
    with pytest.raises(RefusedError, match="refused the login") as refusal:
        reading(url).rows("SELECT 1")
    assert "s3cret" not in str(refusal.value)


def test_the_commands_delete_and_prune_reach_the_cluster(two_shards, new_database, db):
    url = new_database(two_shards)
    for number, name in enumerate(["one", "two"]):
        db.send(turn(name, number - 10**8, [], name, "yes", name))
    ship_whole(db.store, url)
    for command, left in ((["delete", "one"], ["two"]), (["prune", "--older-than", "1s"], [])):
        assert CliRunner().invoke(app, [*command, "--yes", "--clickhouse", url]).exit_code == 0
        assert reading(url).column("SELECT conversation_id FROM conversations") == left
