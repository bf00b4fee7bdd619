"""Reads the SQL in `sql/`, and fills in its placeholders.

- `$db` is the database.
- `$name` or `$name(argument)` is the file of that name in `pieces/`, or in `pieces/legacy/` for an older server.
- `$columns(table)` lists a table's declared columns, and `$columns(message)` or `$columns(step)` those of the rows
  nested in a segment.
- `$aggregates(order)` lists the view's aggregates from the catalog.

In ClickHouse an alias hides the column of the same name throughout its SELECT. To avoid that, a view's file may call a
result `out_name`; the view gives it as `name`. A column whose name ends in `_at` is in microseconds until then.
"""

import re
from importlib.resources import files
from typing import NamedTuple

from turnscope_collector.clickhouse.tables import DECLARED, stored_name
from turnscope_schemas.catalog import VIEWS
from turnscope_schemas.views import expand_aggregate

FOLDER = files(__package__) / "sql"

_PLACEHOLDER = re.compile(r"\$(\w+)(?:\((\w+)\))?")
_FUNCTIONS = {"first": "argMin({}, {})", "last": "argMax({}, {})", "total": "sum({})"}


class SqlFiles(NamedTuple):
    database: str
    is_modern: bool

    def view(self, name: str) -> str:
        """The query that gives a view's columns as the catalog lists them."""
        query = self.read(f"views/{name}.sql", view=name)
        results = []
        for column in VIEWS[name].columns:
            source = f"out_{column}" if re.search(rf"\bAS out_{column}\b", query) else column
            if column.endswith("_at"):
                source = self._piece("instant", source)
            results.append(column if source == column else f"{source} AS {column}")
        return f"SELECT {', '.join(results)} FROM ({query}) AS computed"

    def read(self, path: str, argument: str = "", view: str = "") -> str:
        def filled(placeholder: re.Match[str]) -> str:
            name, its_argument = placeholder[1], placeholder[2] or ""
            if name == "columns":
                return _columns(its_argument)
            return _aggregates(view, its_argument) if name == "aggregates" else self._piece(name, its_argument)

        text = re.sub(r"(?m)^ *--.*\n", "", (FOLDER / path).read_text("utf-8")).strip()
        return _PLACEHOLDER.sub(filled, text.replace("$db", self.database).replace("$argument", argument))

    def _piece(self, name: str, argument: str) -> str:
        legacy = f"pieces/legacy/{name}.sql"
        is_legacy = not self.is_modern and (FOLDER / legacy).is_file()
        return self.read(legacy if is_legacy else f"pieces/{name}.sql", argument)


def _columns(rows: str) -> str:
    table, prefix = (f"stored_{rows}", "") if f"stored_{rows}" in DECLARED else ("stored_segments", rows)
    listed = []
    for column in DECLARED[table]:
        its_prefix, _, name = column.rpartition(".")
        if its_prefix == prefix:
            source = stored_name(table, column)
            listed.append(name if source == name else f"{source} AS {name}")
    return ", ".join(listed)


def _aggregates(view: str, order: str) -> str:
    aggregates = VIEWS[view].aggregates.items()
    return ", ".join(f"{expand_aggregate(sql, _FUNCTIONS, order)} AS out_{name}" for name, sql in aggregates)
