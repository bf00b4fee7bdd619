"""Makes one account of a session out of its files and its telemetry, so that nothing counts twice.

Words come from the files. Telemetry adds the calls that only it has, and what it knows better: times and costs.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from turnscope_collector.dialects.assistants.runs import MADE_UP, Call, Run, Tool
from turnscope_collector.normalised.step import Usage

_Known = TypeVar("_Known", Run, Call, Tool)

# Both sources take their times from one clock, as the event happens.
_SAME_MOMENT_NS = 5 * 10**9
_EARLY_NS = 250 * 10**6


def merged(written: Sequence[Run], sent: Sequence[Run]) -> list[Run]:
    """`written` come from files, and `sent` from telemetry. Both are changed."""
    if not (written and sent):
        return [*written, *sent]
    parents = {run.agent_id: run.session_id for run in written}
    for run in sent:
        if not run.agent_id and (parent := parents.get(run.session_id)):
            # Only the files say that this session is a sub-agent.
            run.session_id, run.agent_id, run.turn_id = parent, run.session_id, None
    shared = _merge_calls(written, sent)
    by_id = {(run.session_id, run.turn_id): run for run in written if not run.agent_id}
    partners = {run: by_id.get((run.session_id, run.turn_id)) if not run.agent_id else None for run in sent}
    partners = {run: partner or next(iter(shared[run].most_common(1)), [None])[0] for run, partner in partners.items()}
    taken = set(partners.values())
    free = sorted([run for run in written if run not in taken], key=lambda run: run.start_ns)
    tools = {tool.id: tool for run in written for tool in run.tools}
    runs = list(written)
    for run in sent:
        partner = partners[run] or _take_simultaneous(run, free) or _enclosing(run, written)
        run.tools = _merge_tools(run.tools, tools, partner.tools if partner else ())
        if partner:
            _merge_run(partner, run)
        else:
            runs.append(run)
    return runs


def _merge_calls(written: Sequence[Run], sent: Sequence[Run]) -> dict[Run, Counter[Run]]:
    """Leaves in `sent` the calls that no file has. Returns how many calls each run shared with each of `written`."""
    waiting: dict[Hashable, list[tuple[Call, Run]]] = defaultdict(list)
    for run in written:
        for call in run.calls:
            for mark in _marks(call):
                waiting[mark].append((call, run))
    shared: dict[Run, Counter[Run]] = defaultdict(Counter)
    matched: set[Call] = set()
    for run in sent:
        own = []
        for call in run.calls:
            found = [each for mark in _marks(call) for each in waiting.get(mark, ()) if each[0] not in matched]
            if found := [each for each in found if _may_be_same(each[0], call)]:
                twin, its_run = min(found, key=lambda each: abs(each[0].end_ns - call.end_ns))
                matched.add(twin)
                shared[run][its_run] += 1
                _merge_call(twin, call)
            else:
                own.append(call)
        run.calls = own
    return shared


def _marks(call: Call) -> list[Hashable]:
    """Where the sources share no id, a call is known by its counts."""
    counts = (call.usage.input_tokens, call.usage.output_tokens)
    return [*filter(None, (call.id, call.response_id)), *([counts] if any(counts) else [])]


def _may_be_same(written: Call, sent: Call) -> bool:
    if written.id and sent.id:
        return written.id == sent.id
    if written.response_id and sent.response_id:
        return written.response_id == sent.response_id
    return written.start_ns - _SAME_MOMENT_NS <= sent.end_ns and sent.start_ns <= written.end_ns + _SAME_MOMENT_NS


def _merge_call(written: Call, sent: Call) -> None:
    # A file's row may be written before the reply's last counts are in.
    figures = zip(sent.usage, written.usage, strict=True)
    written.usage = Usage._make(other if figure is None else figure for figure, other in figures)
    written.start_ns, written.end_ns = sent.start_ns, sent.end_ns
    # A file that lags behind may have only the start of a reply.
    kinds = {part["type"] for part in written.parts}
    written.parts += [part for part in sent.parts if part["type"] not in kinds]
    _fill(written, sent)


def _merge_tools(sent: Iterable[Tool], by_id: dict[str, Tool], nearby: Iterable[Tool]) -> list[Tool]:
    """Returns those that no file has. Without a shared id, the nth call of a tool is the file's nth."""
    ids = {tool.id for tool in sent}
    by_name: dict[str | None, list[Tool]] = defaultdict(list)
    for tool in nearby:
        if tool.id not in ids:
            by_name[tool.name].append(tool)
    own = []
    for tool in sent:
        twin = by_id.get(tool.id)
        if not twin and tool.id.startswith(MADE_UP) and by_name[tool.name]:
            twin = min(by_name[tool.name], key=lambda each: abs(each.end_ns - tool.end_ns))
            by_name[tool.name].remove(twin)
        if twin:
            twin.start_ns, twin.end_ns = tool.start_ns, tool.end_ns
            _fill(twin, tool)
        else:
            own.append(tool)
    return own


def _take_simultaneous(run: Run, free: list[Run]) -> Run | None:
    """For a run whose calls all failed, or are not in the file yet."""
    for other in free:
        is_same_agent = other.agent_id == run.agent_id and (run.agent_id or other.session_id == run.session_id)
        if is_same_agent and other.start_ns <= run.last_ns + _EARLY_NS and run.start_ns <= other.last_ns + _EARLY_NS:
            free.remove(other)
            return other
    return None


def _enclosing(run: Run, written: Iterable[Run]) -> Run | None:
    """For a piece of a turn, which telemetry cut off where the user cut in."""
    turns = (each for each in written if not each.agent_id and each.session_id == run.session_id)
    during = (turn for turn in turns if turn.start_ns <= run.start_ns < turn.end_ns)
    return None if run.agent_id or run.calls else next(during, None)


def _merge_run(written: Run, sent: Run) -> None:
    written.calls += sent.calls
    written.tools += sent.tools
    written.former_ids += (*sent.former_ids, *filter(None, (sent.turn_id, sent.span_id)))
    written.start_ns = min(written.start_ns, sent.start_ns)
    if not (written.prompt and written.prompt.text) and sent.prompt and sent.prompt.text:
        written.prompt = sent.prompt
    _fill(written, sent)


def _fill(written: _Known, sent: _Known) -> None:
    """Spans are left out, so that a turn and its steps keep the ids that they had from the file."""
    for name in written.__struct_fields__:
        if getattr(written, name) is None and name != "span_id":
            setattr(written, name, getattr(sent, name))
