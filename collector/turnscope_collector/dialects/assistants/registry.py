"""Finds the records that tell of a coding assistant's session, and reads them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from turnscope_collector.decode.records import Log, Span
from turnscope_collector.dialects.assistants import claude_code, codex, gemini_cli, rows
from turnscope_collector.dialects.assistants.assistant import Assistant, Membership
from turnscope_collector.dialects.assistants.codex.telemetry import thread_id
from turnscope_collector.dialects.assistants.merging import merged
from turnscope_collector.dialects.assistants.runs import Run
from turnscope_collector.dialects.assistants.steps import steps_of
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.standard import bare_step
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas.attributes import SERVICE_NAME, SESSION_ID

ASSISTANTS = {each.name: each for each in (claude_code.ASSISTANT, codex.ASSISTANT, gemini_cli.ASSISTANT)}


class Route(NamedTuple):
    """Where a record is stored, and what it is derived with."""

    assistant: Assistant
    session_id: str
    trace_id: str
    session_trace_id: str
    needs_session: bool
    """False for a file's turn, which is whole by itself unless its session has telemetry too."""


def _claims_span(span: Span) -> bool:
    return any(each.telemetry.claims_span(span) for each in ASSISTANTS.values())


def _read_span(span: Span) -> Step:
    """The session's steps take the place of those spans that count."""
    step = bare_step(span, Kind.OTHER)
    for assistant in ASSISTANTS.values():
        if hint := assistant.telemetry.spans_advice.get(span.name):
            step.why_no_turn, step.repeats_logs_of = hint, assistant.name
    return step


DIALECT = Dialect(
    name="coding-assistant",
    claims=_claims_span,
    read=_read_span,
    advice=advice("see the page on coding assistants"),
    session_id=thread_id,
)


def route(record: Span | Log) -> Route | None:
    if type(record) is Log and rows.is_row(record):
        assistant = ASSISTANTS.get(text(record.origin.resource.get(SERVICE_NAME)) or "")
        if not (assistant and (session_id := text(record.attributes.get(SESSION_ID)))):
            return None
        session = assistant.trace_id(session_id)
        if own_id := text(record.body.get(rows.OWN_SESSION)):
            return Route(assistant, session_id, assistant.trace_id(own_id), session, needs_session=True)
        return Route(assistant, session_id, record.trace_id or session, session, needs_session=not record.trace_id)
    for assistant in ASSISTANTS.values():
        if membership := assistant.telemetry.membership(record):
            return _telemetry_route(assistant, membership, record.trace_id)
    return None


def _telemetry_route(assistant: Assistant, membership: Membership, trace_id: str) -> Route:
    """A trace that is not a turn's is left out of the session. Codex's hold hundreds of spans that say nothing."""
    own = assistant.trace_id(membership.session_id)
    stored_in = trace_id if trace_id and assistant.telemetry.has_trace_per_turn else own
    session = assistant.trace_id(membership.parent_session_id) if membership.parent_session_id else own
    return Route(assistant, membership.session_id, stored_in, session, needs_session=True)


def add_session_steps(
    steps: dict[str, dict[str, Step]], records: Iterable[Span | Log], sessions: Mapping[str, Hashable]
) -> None:
    """Add what these records tell of to `steps`, which are by trace id and span id.

    `sessions` gives the traces that are derived together one name. Any other trace is read alone.
    """
    groups: dict[tuple[str, Hashable], list[Span | Log]] = defaultdict(list)
    trace_ids: dict[tuple[str, Hashable], set[str]] = defaultdict(set)
    for record in records:
        if found := route(record):
            groups[together := (found.assistant.name, sessions.get(found.trace_id, found.trace_id))].append(record)
            trace_ids[together].add(found.trace_id)
    for (name, key), group in groups.items():
        assistant = ASSISTANTS[name]
        spans = sorted([each for each in group if type(each) is Span], key=lambda span: (span.start_ns, span.span_id))
        sent: list[Log] = []
        written: dict[tuple[str | None, ...], list[Log]] = defaultdict(list)
        for log in sorted([each for each in group if type(each) is Log], key=lambda log: log.order):
            (written[rows.writer_of(log)] if rows.is_row(log) else sent).append(log)
        from_files = [run for its_rows in written.values() for run in assistant.files.read(its_rows)]
        _apply_rates(from_files)
        runs = merged(from_files, assistant.telemetry.read(spans, sent))
        _follow_renamed_turns([step for each in trace_ids[name, key] for step in steps.get(each, {}).values()], runs)
        for trace_id, step in steps_of(assistant, runs):
            steps.setdefault(trace_id, {})[step.span_id] = step


def _apply_rates(runs: Sequence[Run]) -> None:
    by_turn = {run.turn_id: run.rates for run in runs if run.rates}
    for run in runs if by_turn else ():
        for call in run.calls:
            if rates := by_turn.get(run.turn_id, {}).get(call.model):
                call.usage = call.usage._replace(cost_usd=rates.cost_of(call))


def _follow_renamed_turns(steps: Iterable[Step], runs: Sequence[Run]) -> None:
    """A mark or a score names its turn by the id that the turn had at the time."""
    current = {former: run.turn_id for run in runs if run.turn_id and not run.agent_id for former in run.former_ids}
    for step in steps:
        for score in step.evaluation.scores if step.evaluation else ():
            score.turn_id = current.get(score.turn_id or "", score.turn_id)
