"""`turnscope replay`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from turnscope.cli import maintenance, options
from turnscope.cli.compare import Report, report
from turnscope.cli.output import tell
from turnscope.cli.reading import REGRESSION, exit_codes, print_lines
from turnscope_schemas.text import one_line

if TYPE_CHECKING:
    from turnscope.replaying.experiment import Experiment
    from turnscope.replaying.outcomes import Run

_INTERRUPTED = 130
_LINES_IN_A_LOG = 10


class Source(StrEnum):
    LIVE = "live"
    RECORDED = "recorded"


def replay(
    filter: Annotated[list[str], typer.Argument(help="Filters, such as marked:bad, or ids.", metavar="FILTER...")],
    agent: Annotated[
        str,
        options.option("--agent", "A Pydantic AI agent, or a function of (prompt, history).", metavar="MODULE:NAME"),
    ],
    deps: Annotated[
        str | None, options.option("--deps", "A function that makes the agent's dependencies.", metavar="MODULE:NAME")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The experiment's name.", metavar="NAME")] = None,
    model: Annotated[
        Source, typer.Option(help="With recorded, stop at the first request that differs.", case_sensitive=False)
    ] = Source.LIVE,
    # These two read no variable, so that a real tool runs only where the command itself says so.
    tools: Annotated[
        Source, typer.Option(help="With live, every tool runs for real.", case_sensitive=False)
    ] = Source.RECORDED,
    live_tool: Annotated[
        list[str] | None, typer.Option(help="Let this tool run for real. Repeatable.", metavar="NAME")
    ] = None,
    check: Annotated[
        list[str] | None,
        typer.Option(help="A function or pydantic-evals evaluator to score with. Repeatable.", metavar="MODULE:NAME"),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(help="Do not compare what this regular expression matches. Repeatable.", metavar="REGEX"),
    ] = None,
    repeat: Annotated[int, typer.Option(help="How often to run each turn.", min=1, metavar="N")] = 1,
    concurrency: Annotated[int, typer.Option(help="How many to run at once.", min=1, metavar="N")] = 4,
    timeout: Annotated[float, typer.Option(help="The time limit for each run.", metavar="SECONDS")] = 300,
    budget: Annotated[
        float | None, options.option("--budget", "Stop before spending more than this.", metavar="USD")
    ] = None,
    output: Report = None,
    db: options.Database = None,
    url: maintenance.Url = None,
) -> None:
    """Run today's agent on recorded turns, and compare.

    The exit code is 4 if a run diverged from its recording or regressed, and 1 if one raised or could not be run.
    """
    from turnscope.replaying.experiment import Experiment
    from turnscope.replaying.report import plan, run_lines
    from turnscope.replaying.settings import Settings
    from turnscope.replaying.user_code import imported
    from turnscope_reader.experiments.comparison import compare

    reader = options.reader_for(db, url)
    # What the agent prints is no part of the result.
    with exit_codes(), redirect_stdout(sys.stderr):
        settings = Settings(
            model=model.value,
            tools=tools.value,
            live_tools=live_tool or (),
            deps=imported(deps) if deps else None,
            checks=[imported(each) for each in check or ()],
            ignore=ignore or (),
            name=name,
            repeat=repeat,
            concurrency=concurrency,
            timeout=timeout,
            budget=budget,
        )
        experiment = Experiment(reader, " ".join(filter), imported(agent), settings)
        for line in (*experiment.warnings, *plan(experiment.cases, settings)):
            tell(one_line(line))
        is_whole = _run(experiment, repeat * len(experiment.cases))
    result = experiment.result
    if result.runs:
        print_lines([*run_lines(result, experiment.cases)])
        report(reader, compare(reader, result.experiment_id), output)
    if result.stopped or not is_whole:
        done = f"{len(result.runs):,} of {repeat * len(experiment.cases):,} runs"
        tell(f"turnscope: stopped after {done}: {one_line(result.stopped or 'interrupted')}")
    raise typer.Exit(_exit_code(experiment) if is_whole else _INTERRUPTED)


def _run(experiment: Experiment, total: int) -> bool:
    """False if the user interrupted it."""
    import asyncio

    try:
        with _progress(total) as on_run:
            asyncio.run(experiment.run(on_run))
    except KeyboardInterrupt:
        return False
    return True


def _exit_code(experiment: Experiment) -> int:
    """A turn that was marked bad and still fails its checks has not regressed."""
    result, bad = experiment.result, {case.name for case in experiment.cases if case.is_marked_bad}
    failed = {run.name for run in result.runs if any(verdict.value is False for verdict in run.verdicts)}
    if failed - bad or any(run.outcome == "diverged" for run in result.runs):
        return REGRESSION
    has_raised = any(run.outcome == "failed" or None in [each.value for each in run.verdicts] for run in result.runs)
    return int(bool(has_raised or result.left_out or result.stopped))


@contextmanager
def _progress(total: int) -> Iterator[Callable[[Run], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), Progress.get_default_columns()[-1])
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Replaying", total=total)
            yield lambda run: bar.advance(task)
        return
    numbers, step = iter(range(1, total + 1)), max(total // _LINES_IN_A_LOG, _LINES_IN_A_LOG)

    def tell_now_and_then(run: Run) -> None:
        if (done := next(numbers)) % step == 0 and done < total:
            tell(f"Replayed {done:,} of {total:,}")

    yield tell_now_and_then
