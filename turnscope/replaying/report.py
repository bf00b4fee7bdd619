"""A replay in words, with the names of the viewer's styles on them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from turnscope.replaying.cases import Case
from turnscope.replaying.outcomes import Replay, Run, ToolRequest
from turnscope.replaying.settings import Settings
from turnscope_reader import formatting
from turnscope_reader.formatting import dotted, plural
from turnscope_reader.transcript.rows import span_key
from turnscope_reader.transcript.values import as_text
from turnscope_schemas.records import AgentRun, ToolCall
from turnscope_schemas.text import one_line, printable

_MOST_RUNS = 20
_LONGEST_LINE = 300
_STYLES = {"same": "success", "changed": "tool", "diverged": "warning", "failed": "error"}


def plan(cases: Sequence[Case], settings: Settings) -> Iterator[str]:
    """What the user is told before anything runs."""
    times = f", {settings.repeat} times each" if settings.repeat > 1 else ""
    named = f"{', '.join(sorted(settings.live_tools))} run for real" if settings.live_tools else "no tool runs"
    tools = "tools run for real" if settings.tools == "live" else named
    yield f"Replaying {plural(len(cases), 'turn')}{times} with the {settings.model} model; {tools}."
    if settings.model == "live":
        costs = [case.turn.cost_usd for case in cases if case.turn.cost_usd is not None]
        unpriced = len(cases) - len(costs) + sum(case.turn.unpriced_call_count or 0 for case in cases)
        total = formatting.cost(sum(costs), unpriced)
        repeated = f", so expect {formatting.cost(sum(costs) * settings.repeat, unpriced)}" if times else ""
        yield f"Last time that cost {total}{repeated}." if costs else "What that cost last time is not known."
    if delegating := sorted({name for case in cases for name in _delegating_tools(case) if not settings.is_live(name)}):
        yield f"To replay the sub-agents too, name the tool that starts them as a live tool: {', '.join(delegating)}."


def run_lines(replay: Replay, cases: Sequence[Case]) -> Iterator[Text]:
    """Old against new, for each run that is not as it was or failed a check."""
    by_name = {case.name: case for case in cases}
    told = sorted((run for run in replay.runs if run.outcome != "same" or run.faults), key=lambda run: not run.faults)
    has_repeats = any(run.trial > 1 for run in replay.runs)
    for run in told[:_MOST_RUNS]:
        about = dotted(f"trial {run.trial}" if has_repeats else None, f"turnscope show {run.conversation_id[-12:]}")
        yield Text.assemble(
            (run.outcome, _STYLES[run.outcome]), " ", (one_line(run.name), "heading"), "  ", (about, "muted")
        )
        yield from _details(run, by_name[run.name])
        yield Text()
    if told[_MOST_RUNS:]:
        yield from (Text(f"… and {plural(len(told) - _MOST_RUNS, 'more run')}", "muted"), Text())
    counts = Counter[str](run.outcome for run in replay.runs)
    yield Text(", ").join(Text(f"{counts[word]:,} {word}", style) for word, style in _STYLES.items() if counts[word])


def _details(run: Run, case: Case) -> Iterator[Text]:
    yield _field("was", case.turn.assistant_text or case.turn.error or "no answer", "muted")
    if run.error is None:
        yield _field("now", run.answer or "no answer")
        if run.tool_calls is not None and (before := _calls(case.tool_requests)) != (now := _calls(run.tool_calls)):
            yield from (_field("called", before, "muted"), _field("calls", now))
    else:
        first, *rest = printable(run.error).splitlines() or [""]
        yield _field("now", first, _STYLES[run.outcome])
        for line in rest[:_MOST_RUNS]:
            yield Text(f"{'':10}{line[:_LONGEST_LINE]}", {"-": "error", "+": "success"}.get(line[:1], "muted"))
    for name, value, comment in run.verdicts:
        glyph, style = (
            ("✓", "success") if value is True else ("✗", "error") if value is False or value is None else (value, "")
        )
        yield _field("check", dotted(f"{name} {glyph}", comment), style)


def _field(name: str, text: str, style: str = "") -> Text:
    line = one_line(text[: _LONGEST_LINE * 2])
    return Text.assemble((f"  {name:8}", "muted"), (line[:_LONGEST_LINE] + "…" * bool(line[_LONGEST_LINE:]), style))


def _calls(calls: Sequence[ToolRequest]) -> str:
    return ", ".join(f"{name}({as_text(arguments or None)})" for name, arguments in calls) or "no tool"


def _delegating_tools(case: Case) -> Iterator[str]:
    callers = {(step.trace_id, step.caller_span_id) for step in case.rows.steps if isinstance(step, AgentRun)}
    tools = (step for step in case.rows.steps if isinstance(step, ToolCall))
    yield from (one_line(step.tool_name) for step in tools if step.tool_name and span_key(step) in callers)
