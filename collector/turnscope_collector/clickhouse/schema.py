"""Creates or upgrades the tables and views. Every statement is safe to run again.

A database starts as format 1, whose files in `sql/format_1/` never change. It then gets whatever declared tables and
columns it lacks, which rewrites no row. The format is raised last, so an upgrade that was cut short is run again.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnscope_collector.clickhouse.counters import FORMAT, SchemaError, read_counters, set_counter
from turnscope_collector.clickhouse.literals import literal
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.sql_files import FOLDER, SqlFiles
from turnscope_collector.clickhouse.tables import DECLARED, TRACE_TABLES, stored_name
from turnscope_schemas.catalog import VIEWS
from turnscope_schemas.errors import InvalidInputError

_TABLE = re.compile(r"(?P<columns>\(.*\))\s*ENGINE = (?P<engine>.*?)\s*SHARD BY (?P<sharding>.*)", re.DOTALL)
_INDEX = re.compile(r",\s*INDEX .*")


class Layout(NamedTuple):
    cluster: str | None = None
    is_coordinated: bool = False
    """Whether there is a Keeper, through which one node can run a statement on them all."""
    is_replicated: bool = False


class _Definition(NamedTuple):
    columns: str
    engine: str
    sharding: str


def initialise(url: str, cluster: str | None = None, other_nodes: Sequence[str] = ()) -> Layout:
    session = Session(url)
    nodes = [session, *map(Session, other_nodes)]
    if any(node.server.database != session.server.database for node in nodes):
        raise InvalidInputError("every node's address must name the same database")
    cluster = _cluster_in_use(session, cluster)
    if other_nodes and not cluster:
        raise InvalidInputError("--node needs the name of the cluster: add --cluster NAME")
    layout = _layout(session, cluster, len(nodes)) if cluster else Layout()
    read_counters(session)
    # Every node finishes a stage before any begins the next: a view asks all the shards for their columns.
    for stage in (_create_tables, _add_columns, _create_views):
        for node in nodes[:1] if layout.is_coordinated else nodes:
            for statement in stage(node, layout):
                node.execute(statement, database="system")
    set_counter(session, "format", FORMAT)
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


def _create_tables(session: Session, layout: Layout) -> Iterator[str]:
    database, everywhere = session.server.database, _everywhere(layout)
    yield f"CREATE DATABASE IF NOT EXISTS {database}{everywhere}"
    for name, (columns, engine, sharding) in _definitions(session).items():
        local = f"{name}_local" if layout.cluster else name
        if layout.is_replicated:
            path = f"'/clickhouse/tables/{{shard}}/{database}/{local}', '{{replica}}', "
            engine = f"Replicated{engine}".replace("(", f"({path}", 1)
        unindexed = _INDEX.sub("", columns)
        columns = columns if session.profile.is_modern else unindexed
        yield f"CREATE TABLE IF NOT EXISTS {database}.{local}{everywhere} {columns} ENGINE = {engine}"
        if layout.cluster:
            spread = _distributed(layout.cluster, database, local, sharding)
            yield f"CREATE TABLE IF NOT EXISTS {database}.{name}{everywhere} {unindexed} ENGINE = {spread}"


def _add_columns(session: Session, layout: Layout) -> Iterator[str]:
    database, everywhere = session.server.database, _everywhere(layout)
    for name, columns in DECLARED.items():
        local = f"{name}_local" if layout.cluster else name
        wanted = {stored_name(name, column): kind for column, kind in columns.items()}
        if session.profile.is_modern:
            # Asking this node what it has would overlook another that lacks a column.
            additions = [f"ADD COLUMN IF NOT EXISTS `{column}` {kind}" for column, kind in wanted.items()]
            for table in dict.fromkeys([local, name]):
                yield f"ALTER TABLE {database}.{table}{everywhere} {', '.join(additions)}"
            continue
        present = session.values(f"DESCRIBE TABLE {local}")
        if additions := [f"ADD COLUMN `{column}` {kind}" for column, kind in wanted.items() if column not in present]:
            yield f"ALTER TABLE {database}.{local}{everywhere} {', '.join(additions)}"
        if layout.cluster:
            # An older server refuses to alter a distributed table on a cluster with replicas. It holds no rows.
            spread = _distributed(layout.cluster, database, local, _definitions(session)[name].sharding)
            yield f"DROP TABLE IF EXISTS {database}.{name}{everywhere}"
            yield f"CREATE TABLE {database}.{name}{everywhere} AS {database}.{local} ENGINE = {spread}"


def _create_views(session: Session, layout: Layout) -> Iterator[str]:
    for name, view in VIEWS.items():
        target, query = f"{session.server.database}.{name}{_everywhere(layout)}", _files(session).view(name)
        if session.profile.is_modern:
            yield f"CREATE OR REPLACE VIEW {target} AS ({query}) COMMENT {literal(view.description)}"
        else:
            yield f"DROP TABLE IF EXISTS {target}"
            yield f"CREATE VIEW {target} AS {query}"


def _definitions(session: Session) -> dict[str, _Definition]:
    """Each table as it is first created."""
    released = {f"stored_{file.name[:-4]}": f"format_1/{file.name}" for file in (FOLDER / "format_1").iterdir()}
    paths = dict.fromkeys(TRACE_TABLES, "trace_table.sql") | released
    return {name: _Definition(*_TABLE.findall(_files(session).read(paths[name]))[0]) for name in sorted(paths)}


def _distributed(cluster: str, database: str, local: str, sharding: str) -> str:
    return f"Distributed({literal(cluster)}, '{database}', '{local}', {sharding})"


def _everywhere(layout: Layout) -> str:
    return f" ON CLUSTER {literal(layout.cluster)}" if layout.is_coordinated else ""


def _files(session: Session) -> SqlFiles:
    return SqlFiles(session.server.database, session.profile.is_modern)
