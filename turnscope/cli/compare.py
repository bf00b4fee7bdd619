"""`turnscope compare`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import tell, terminal_width
from turnscope.cli.reading import REGRESSION, exit_codes, print_lines
from turnscope.cli.saving import cleaned, save
from turnscope_reader.exports import Export, export_comparison
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader

if TYPE_CHECKING:
    from turnscope_reader.experiments.comparison import Comparison


class CompareFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    HTML = "html"


Report = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Also write a report: .html, .json or .txt.", dir_okay=False, metavar="FILE"),
]
_SUFFIXES = {".html": CompareFormat.HTML, ".htm": CompareFormat.HTML, ".json": CompareFormat.JSON}


def compare(
    a: Annotated[str, typer.Argument(help="The baseline: an experiment's name or id.")],
    b: Annotated[str | None, typer.Argument(help="The experiment to set beside it.")] = None,
    fail_on_regression: Annotated[
        bool, options.option("--fail-on-regression", f"Exit with {REGRESSION} if any case regressed.")
    ] = False,
    format: Annotated[
        CompareFormat | None,
        options.option(
            "--format", "How to write it.", case_sensitive=False, show_default="by --output's suffix, else text"
        ),
    ] = None,
    output: Report = None,
    redact: options.Redact = None,
    redact_secrets: options.RedactSecrets = False,
    no_content: options.NoContent = False,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Compare two experiments, case by case.

    A name means its latest run. Given alone, a replay is compared with the turns that it replayed, and any other
    experiment with the previous run of its data set.
    """
    from turnscope_reader.experiments import comparison

    privacy = options.privacy(redact, redact_secrets, no_content)
    with exit_codes():
        reader = cleaned(options.reader_for(db, url, clickhouse, demo), privacy)
        found = comparison.compare(reader, a, b)
        report(reader, found, output, format)
        if fail_on_regression and not found.paired_count:
            raise NotFoundError("no case has a baseline, so a regression cannot be ruled out")
    if fail_on_regression and found.count("regressed"):
        raise typer.Exit(REGRESSION)


def report(reader: Reader, comparison: Comparison, output: Path | None, format: CompareFormat | None = None) -> None:
    """With a file, the summary is printed as well."""
    suffix = output.suffix.lower() if output else ""
    if output and not format and suffix not in ("", ".txt", *_SUFFIXES):
        tell(f"A report has no {output.suffix} format, so turnscope is writing plain text to {output.name}.")
    format = format or _SUFFIXES.get(suffix, CompareFormat.TEXT)
    if output != Path("-") and (output or format is CompareFormat.TEXT):
        _print(comparison)
    if output or format is not CompareFormat.TEXT:
        save([_written(reader, comparison, format)], output)


def _written(reader: Reader, comparison: Comparison, format: CompareFormat) -> Export:
    from turnscope_reader.experiments.comparison import as_json
    from turnscope_reader.experiments.wording import comparison_lines

    if format is CompareFormat.HTML:
        return export_comparison(reader, comparison)
    if format is CompareFormat.JSON:
        return Export(as_json(comparison))
    return Export("".join(f"{line.plain}\n" for line in comparison_lines(comparison)).encode())


def _print(comparison: Comparison) -> None:
    from turnscope_reader.experiments.wording import comparison_lines

    lines, width = list(comparison_lines(comparison)), terminal_width()
    for line in lines if width else ():
        line.truncate(width or 0, overflow="ellipsis")
    print_lines(lines)
