"""Creates or upgrades the tables and views. Every statement is safe to run again."""

import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import NamedTuple

from turnscope_collector.clickhouse.counters import FORMAT, SchemaError, read_marks, set_mark
from turnscope_collector.clickhouse.literals import literal
from turnscope_collector.clickhouse.session import Session
from turnscope_schemas.catalog import VIEWS
from turnscope_schemas.errors import InvalidInputError

_SQL = files(__package__) / "sql"
_TABLE = re.compile(r"(?P<columns>\(.*\))\s*ENGINE = (?P<engine>.*?)\s*SHARD BY (?P<sharding>.*)", re.DOTALL)
_INDEX = re.compile(r",\s*INDEX .*")
_PIECE = re.compile(r"\$(\w+)(?:\((\w+)\))?")


class Layout(NamedTuple):
    cluster: str | None = None
    is_coordinated: bool = False
    """Whether there is a Keeper, through which one node can run a statement on them all."""
    is_replicated: bool = False


def initialise(url: str, cluster: str | None = None, other_nodes: Sequence[str] = ()) -> Layout:
    session = Session(url)
    nodes = [session, *map(Session, other_nodes)]
    if any(node.server.database != session.server.database for node in nodes):
        raise InvalidInputError("every node's address must name the same database")
    cluster = _cluster_in_use(session, cluster)
    if other_nodes and not cluster:
        raise InvalidInputError("--node needs the name of the cluster: add --cluster NAME")
    layout = _layout(session, cluster, len(nodes)) if cluster else Layout()
    read_marks(session)
    for node in nodes[:1] if layout.is_coordinated else nodes:
        for statement in _tables(node, layout):
            node.execute(statement, database="system")
    # A view over a distributed table asks the shards for its columns, so they must all have the tables by now.
    for node in nodes[:1] if layout.is_coordinated else nodes:
        for statement in _views(node, layout):
            node.execute(statement, database="system")
    set_mark(session, "format", FORMAT)
    return layout


def _cluster_in_use(session: Session, wanted: str | None) -> str | None:
    """An upgrade keeps to the layout that is there."""
    database = literal(session.server.database)
    found = session.values(
        f"SELECT engine_full FROM system.tables WHERE database = {database} AND name = 'stored_marks'",
        database="system",
    )
    if not found:
        return wanted
    named = re.match(r"Distributed\('?(.*?)'?,", str(found[0]))
    if wanted and wanted != (named and named[1]):
        made_for = f"the cluster {named[1]}" if named else "one node"
        raise SchemaError(f"{session.server.url} was made for {made_for}; give the cluster {wanted} another database")
    return named[1] if named else None


def _layout(session: Session, cluster: str, given_nodes: int) -> Layout:
    shards = session.values(
        f"SELECT shard_num FROM system.clusters WHERE cluster = {literal(cluster)}", database="system"
    )
    if not shards:
        known = ", ".join(map(str, session.values("SELECT DISTINCT cluster FROM system.clusters", database="system")))
        raise InvalidInputError(f"{session.server.url} knows no cluster {cluster}; it knows {known or 'none'}")
    keeper = "SELECT name FROM system.tables WHERE database = 'system' AND name = 'zookeeper'"
    if session.values(keeper, database="system"):
        return Layout(cluster, is_coordinated=True, is_replicated=len(set(shards)) < len(shards))
    if given_nodes < len(shards):
        raise InvalidInputError(
            f"the cluster {cluster} has {len(shards)} nodes and no Keeper to reach them through;"
            " give the address of each other one with --node"
        )
    return Layout(cluster)


def _tables(session: Session, layout: Layout) -> Iterator[str]:
    database, everywhere = session.server.database, _everywhere(layout)
    yield f"CREATE DATABASE IF NOT EXISTS {database}{everywhere}"
    for file in sorted((_SQL / "tables").iterdir(), key=str):
        name = f"stored_{file.name.removesuffix('.sql')}"
        local = f"{name}_local" if layout.cluster else name
        [(columns, engine, sharding)] = _TABLE.findall(_source(f"tables/{file.name}", session))
        if layout.is_replicated:
            path = f"'/clickhouse/tables/{{shard}}/{database}/{local}', '{{replica}}', "
            engine = f"Replicated{engine}".replace("(", f"({path}", 1)
        unindexed = _INDEX.sub("", columns)
        columns = columns if session.profile.is_modern else unindexed
        yield f"CREATE TABLE IF NOT EXISTS {database}.{local}{everywhere} {columns} ENGINE = {engine}"
        if layout.cluster:
            spread = f"Distributed({literal(layout.cluster)}, '{database}', '{local}', {sharding})"
            yield f"CREATE TABLE IF NOT EXISTS {database}.{name}{everywhere} {unindexed} ENGINE = {spread}"


def _views(session: Session, layout: Layout) -> Iterator[str]:
    for name, view in VIEWS.items():
        target, query = f"{session.server.database}.{name}{_everywhere(layout)}", _source(f"views/{name}.sql", session)
        if session.profile.is_modern:
            yield f"CREATE OR REPLACE VIEW {target} AS ({query}) COMMENT {literal(view.description)}"
        else:
            yield f"DROP TABLE IF EXISTS {target}"
            yield f"CREATE VIEW {target} AS {query}"


def _everywhere(layout: Layout) -> str:
    return f" ON CLUSTER {literal(layout.cluster)}" if layout.is_coordinated else ""


def _source(path: str, session: Session, argument: str = "") -> str:
    """A file's SQL, in which `$db` is the database and `$name` or `$name(argument)` is a file in `pieces/`."""
    if path == "pieces/instant.sql" and not session.profile.is_modern:
        path = "pieces/instant_as_text.sql"
    text = re.sub(r"(?m)^ *--.*\n", "", (_SQL / path).read_text("utf-8")).strip()
    text = text.replace("$db", session.server.database).replace("$argument", argument)
    return _PIECE.sub(lambda piece: _source(f"pieces/{piece[1]}.sql", session, piece[2] or ""), text)
