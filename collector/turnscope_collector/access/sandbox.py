"""Runs SQL that anyone may have written. It can read the database, and do nothing else.

DuckDB's own settings leave the database's files open to `read_blob` and its kin. Closing one of those files in the
owner's process drops DuckDB's lock on it, so what a query may name is listed here.
"""

import json
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from turnscope_collector.access.cancelling import interrupting
from turnscope_collector.access.size_guards import guard_for
from turnscope_collector.recent import Recent
from turnscope_collector.store.database import Connection
from turnscope_schemas.errors import QueryError
from turnscope_schemas.reader import split_revision
from turnscope_schemas.views import SHORTCUTS

TABLE_FUNCTIONS = frozenset(
    {
        *("generate_series", "json_each", "json_tree", "range", "repeat", "unnest"),
        *("duckdb_columns", "duckdb_functions", "duckdb_keywords", "duckdb_schemas", "duckdb_tables", "duckdb_types"),
        *("duckdb_views", "pg_timezone_names", "pragma_database_size", "pragma_table_info", "pragma_version"),
        *SHORTCUTS,
    }
)
# These bind SQL that is given to them as text, or leave something behind.
_REFUSED_FUNCTIONS = frozenset({"json_serialize_plan", "write_log"})
# Checking a query takes up to a kilobyte of memory for each of its characters.
_LONGEST_QUERY = 250_000
_OWN_ERROR = re.compile(r"Python exception occurred while executing the UDF: (?:Query|Database)Error: (.*)")
_EXPLAIN = re.compile(r"\s*EXPLAIN(\s+ANALY[SZ]E)?\s", re.IGNORECASE)

# `sql` binds a query twice, which is a quarter of a look-up's time. `execute` keeps a copy of the whole result, and
# warns of that. So it is for a screen's queries and those with parameters, except on the views whose rows are largest.
_RAW_VIEW = re.compile(r"\b(spans|logs)\b", re.IGNORECASE)
warnings.filterwarnings("ignore", "Arrow output on a DB-API result")


class _Names(NamedTuple):
    functions: set[str]
    tables: list[list[str]]


# A viewer asks the same few queries again and again. The weight is in characters.
_checked = Recent[str, _Names](_LONGEST_QUERY)


def run_query(
    connection: Connection, query: str, params: Sequence[object] = (), cancel: threading.Event | None = None
) -> pa.Table:
    with running(connection, query, params, cancel) as result:
        return result.to_arrow_table()


@contextmanager
def running(
    connection: Connection, query: str, params: Sequence[object], cancel: threading.Event | None
) -> Iterator[Connection | duckdb.DuckDBPyRelation]:
    """Fetch the result inside the block. Uses up the connection: it is left inside a read-only transaction."""
    if len(query) > _LONGEST_QUERY:
        raise QueryError(f"a query can have {_LONGEST_QUERY:,} characters; pass long values and lists as parameters")
    query, revision = split_revision(query)
    try:
        with interrupting(cancel, connection.interrupt):
            for guard in filter(None, map(guard_for, _checked_functions(connection, query))):
                connection.execute(guard)
            connection.execute("BEGIN TRANSACTION READ ONLY")
            is_look_up = (params or revision) and not _RAW_VIEW.search(query)
            yield (
                connection.execute(query, list(params))
                if is_look_up
                else connection.sql(query, params=list(params) or None)
            )
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeError, MemoryError) as error:
        raise QueryError(_error_message(error)) from None
    except RecursionError:
        raise QueryError("the query is nested too deeply") from None


def _error_message(error: Exception) -> str:
    """DuckDB's own advice on memory is to change settings, which are locked."""
    message = str(error)
    if isinstance(error, MemoryError) or message.startswith("Out of Memory Error"):
        cause = message.partition("\n")[0]
        return f"the query passed the memory limit; narrow it with a WHERE, or select fewer columns ({cause})"
    if own_error := _OWN_ERROR.search(message):
        return own_error[1]
    return message


def _checked_functions(connection: Connection, query: str) -> set[str]:
    """Refuses a query that could do more than read. Returns the names of the functions that it calls."""
    if not (names := _checked.get(query)):
        _checked.put(query, names := _checked_names(connection, query), len(query))
    for path in names.tables:
        _check_table(connection, path)
    return names.functions


def _checked_names(connection: Connection, query: str) -> _Names:
    """The checks that depend on the text alone."""
    explain = _EXPLAIN.match(query)
    select = query[explain.end() :] if explain else query
    statements = connection.extract_statements(select)
    if not statements:
        raise QueryError("there is no query to run")
    if len(statements) > 1:
        raise QueryError("run one statement at a time (a PIVOT counts as several unless it lists its values with IN)")
    [(serialised,)] = connection.execute("SELECT json_serialize_sql(?, skip_null := true)", [select]).fetchall()
    tree = json.loads(serialised)
    if statements[0].type != duckdb.StatementType.SELECT or tree["error"]:
        raise QueryError("SQL is read-only here: use SELECT, DESCRIBE, SHOW, SUMMARIZE or EXPLAIN")
    functions, tables = set(), []
    for node in _nodes(tree):
        if node.get("class") == "FUNCTION":
            functions.add(node["function_name"].lower())
        elif node.get("type") == "TABLE_FUNCTION":
            if (name := node["function"].get("function_name", "")).lower() not in TABLE_FUNCTIONS:
                raise QueryError(f"the table function {name} is not available: SQL can read this database only")
        elif node.get("type") in ("BASE_TABLE", "SHOW_REF"):
            tables.append(node["qualified_name"].get("path", []))
    if refused := functions & _REFUSED_FUNCTIONS:
        raise QueryError(f"the function {min(refused)} is not available: SQL is read-only here")
    return _Names(functions, tables)


def _check_table(connection: Connection, path: list[str]) -> None:
    """DuckDB takes an unknown table whose name has a dot in it for a file."""
    name = ".".join(path)
    known = """
        SELECT 1 FROM duckdb_columns()
        WHERE lower(?) IN (
            lower(concat_ws('.', schema_name, table_name)),
            lower(concat_ws('.', database_name, table_name)),
            lower(concat_ws('.', database_name, schema_name, table_name))
        )
        LIMIT 1"""
    if "." in name and not (len(path) > 1 and connection.execute(known, [name]).fetchall()):
        raise QueryError(f"there is no table or view {name}, and SQL cannot read files")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if type(node) is dict:
            yield node
            waiting += node.values()
        elif type(node) is list:
            waiting += node
