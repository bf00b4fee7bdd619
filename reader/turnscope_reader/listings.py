"""The viewer's lists, for the command line and for MCP."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.ids import Location
from turnscope_reader.marks.reading import load_marks
from turnscope_reader.queries.filters import SCORE, Filter
from turnscope_reader.queries.findings import finding_counts
from turnscope_reader.queries.listing import Order, list_conversations, list_turns
from turnscope_reader.queries.scores import of_turn, score_results
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import around_hit, label
from turnscope_reader.terminal.scores import has_failed, spelled_out
from turnscope_reader.terminal.table import GAP, ColumnShape, table_line
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line

_NUMBERS = ("Turn", "Turns", "Tokens", "Cost", "Time")
# What a narrow terminal does without, first to last.
_OPTIONAL = ("Time", "Tokens", "Agent", "Cost")
_NARROWEST_TITLE = 30
_WIDEST_AGENT = 20


def listed(reader: Reader, filter: Filter, by_turn: bool, field: str = "last_at", limit: int | None = None) -> pa.Table:
    """The greatest value of `field` comes first, or the lowest score.

    Only a filter with words to find gives the columns about hits. `scores` and `mark` come only where there are some.
    """
    table = (list_turns if by_turn else list_conversations)(reader, filter, Order(field, field != SCORE), limit).table
    table = _with_scores(reader, table)
    table = _with_marks(reader, table)
    table = _with_findings(reader, table)
    return table.select([name for name in table.column_names if filter.terms or name not in ("snippet", "hit_turn_id")])


def _with_scores(reader: Reader, table: pa.Table) -> pa.Table:
    ids = table["conversation_id"].to_pylist()
    found = score_results(reader, set(ids)) if ids else {}
    results = [found.get(each, []) for each in ids]
    if found and "turn_id" in table.column_names:
        results = list(map(of_turn, results, table["turn_id"].to_pylist()))
    if not any(results):
        return table
    scores = pa.array([spelled_out(each).plain or None for each in results], pa.string())
    return table.append_column("scores", scores).append_column("has_failed_check", [list(map(has_failed, results))])


def _with_marks(reader: Reader, table: pa.Table) -> pa.Table:
    if not (marks := load_marks(reader)):
        return table
    ids = Location._fields if "turn_id" in table.column_names else ["conversation_id"]
    labels = [marks.label_of(Location(**row)) for row in table.select(ids).to_pylist()]
    return table.append_column("mark", pa.array(labels, pa.string()))


def _with_findings(reader: Reader, table: pa.Table) -> pa.Table:
    ids = table["conversation_id"].to_pylist()
    turn_ids = table["turn_id"].to_pylist() if "turn_id" in table.column_names else [None] * len(ids)
    found = finding_counts(reader, set(ids))
    return table.append_column(
        "finding_count", pa.array([found[key] for key in zip(ids, turn_ids, strict=True)], pa.int64())
    )


def as_table(table: pa.Table, filter: Filter, width: int | None) -> Iterator[Text]:
    """With no `width` the lines are for a program, and ids and times are whole."""
    rows = table.to_pylist()
    cells = [_cells(row, is_brief=bool(width)) for row in rows]
    widths = {name: max(len(name), *(each[name].cell_len for each in cells)) for name in cells[0]}
    for name in _OPTIONAL:
        if width and sum(widths.values()) + GAP * len(widths) + _NARROWEST_TITLE > width:
            del widths[name]

    shapes = [ColumnShape(room, name in _NUMBERS) for name, room in widths.items()]

    def line(row: dict[str, Text], title: Text) -> Text:
        texts = [*(row[name] for name in widths), title]
        return _fitted(table_line(texts, [*shapes, ColumnShape(title.cell_len)]), width)

    yield line({name: Text(name, "muted") for name in widths}, Text("Title", "muted"))
    for row, its_cells in zip(rows, cells, strict=True):
        fork = (f"{glyphs.FORK} ", "fork") if row.get("forked_from") else ""
        mark = glyphs.mark(row["mark"]) + " " if row.get("mark") else ""
        title = Text.assemble(mark, glyphs.findings(row["finding_count"]), fork, label(row["title"]))
        if row.get("scores") and not width:
            title = Text.assemble(title, "  [", label(row["scores"]), "]")
        yield line(its_cells, title)
        if width and row.get("scores"):
            yield _fitted(Text.assemble("   ", label(row["scores"], "muted")), width)
        if row.get("snippet") and filter.pattern:
            hit = Text.assemble("   ", label(around_hit(row["snippet"], filter.pattern), "muted"))
            hit.highlight_regex(filter.pattern, "hit")
            yield _fitted(hit, width)


def _cells(row: dict[str, Any], is_brief: bool) -> dict[str, Text]:
    identifier, agent = row["conversation_id"], label(row["agent_name"] or formatting.UNKNOWN, "agent")
    if is_brief:
        agent.truncate(_WIDEST_AGENT, overflow="ellipsis")
    turns = {"Turn": row["turn_index"]} if "turn_index" in row else {"Turns": row["turn_count"]}
    return {
        " ": glyphs.status(row["status"], row["error_count"], row.get("has_failed_check", False)),
        "ID": Text(formatting.short_id(identifier) if is_brief else one_line(identifier), "tool"),
        **{name: Text(str(number)) for name, number in turns.items()},
        "When": Text((formatting.age if is_brief else formatting.local_time)(row["last_at"]), "muted"),
        "Agent": agent,
        "Tokens": Text(formatting.count(row["tokens"])),
        "Cost": Text(formatting.cost(row["cost_usd"], row["unpriced_call_count"])),
        "Time": Text(formatting.duration(row["duration_ms"])),
    }


def _fitted(line: Text, width: int | None) -> Text:
    line.rstrip()
    if width:
        line.truncate(width, overflow="ellipsis")
    return line
