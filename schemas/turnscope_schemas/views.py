"""The SQL that makes DuckDB's views. Each selects its columns in the catalog from its file in `sql/views/`."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from turnscope_schemas.catalog import VIEWS
from turnscope_schemas.catalog.view import View

_FOLDER = files(__package__) / "sql" / "views"
SHORTCUTS = frozenset(re.findall(r"MACRO (\w+)", (_FOLDER / "_shortcuts.sql").read_text("utf-8")))
_FUNCTIONS = {"first": "arg_min({}, {})", "last": "arg_max({}, {})", "total": "sum({})::BIGINT"}


@cache
def create_views() -> str:
    return "\n".join(_statements())


def expand_aggregate(sql: str, functions: dict[str, str], order: str) -> str:
    """An `Aggregate` in one database's SQL. Each of its `functions` is a template for a column and the order."""
    return re.sub(r"\b(first|last|total)\((\w+)\)", lambda call: functions[call[1]].format(call[2], order), sql)


def _statements() -> Iterator[str]:
    yield from ((_FOLDER / name).read_text("utf-8") for name in ("_shared.sql", "_shortcuts.sql"))
    for name, view in VIEWS.items():
        columns = ", ".join(f'"{column}"' for column in view.columns)
        yield f"CREATE OR REPLACE VIEW {name} AS SELECT {columns} FROM (\n{_query(name, view)}\n);"
        yield f"COMMENT ON VIEW {name} IS {_literal(view.description)};"
        for column, description in view.columns.items():
            yield f'COMMENT ON COLUMN {name}."{column}" IS {_literal(description)};'


def _query(name: str, view: View) -> str:
    """In the file, `$aggregates(order)` stands for the view's aggregates, over segments in that order."""

    def aggregates(call: re.Match[str]) -> str:
        return ", ".join(
            f'{expand_aggregate(sql, _FUNCTIONS, call[1])} AS "{column}"' for column, sql in view.aggregates.items()
        )

    return re.sub(r"\$aggregates\((\w+)\)", aggregates, (_FOLDER / f"{name}.sql").read_text("utf-8"))


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
