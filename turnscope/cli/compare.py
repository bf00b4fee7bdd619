"""`turnscope compare`."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, terminal_width
from turnscope.cli.reading import REGRESSION, exit_codes, print_lines
from turnscope_schemas.errors import NotFoundError

if TYPE_CHECKING:
    from turnscope_reader.experiments.comparison import Comparison


class CompareFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def compare(
    a: Annotated[str, typer.Argument(help="The baseline: an experiment's name or id.")],
    b: Annotated[str | None, typer.Argument(help="The experiment to set beside it.")] = None,
    fail_on_regression: Annotated[
        bool, options.option("--fail-on-regression", f"Exit with {REGRESSION} if any case regressed.")
    ] = False,
    format: Annotated[
        CompareFormat, options.option("--format", "How to write it.", case_sensitive=False)
    ] = CompareFormat.TEXT,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
) -> None:
    """Compare two experiments, case by case.

    A name means its latest run. Given alone, a replay is compared with the turns that it replayed, and any other
    experiment with the previous run of its data set.
    """
    from turnscope_reader.experiments import comparison

    with exit_codes():
        found = comparison.compare(options.reader_for(db, url, clickhouse), a, b)
        if format is CompareFormat.JSON:
            emit(comparison.as_json(found))
        else:
            print_comparison(found)
        if fail_on_regression and not found.paired_count:
            raise NotFoundError("no case has a baseline, so a regression cannot be ruled out")
    if fail_on_regression and found.count("regressed"):
        raise typer.Exit(REGRESSION)


def print_comparison(comparison: Comparison) -> None:
    from turnscope_reader.experiments.wording import comparison_lines

    lines, width = list(comparison_lines(comparison)), terminal_width()
    for line in lines if width else ():
        line.truncate(width or 0, overflow="ellipsis")
    print_lines(lines)
