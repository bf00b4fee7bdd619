"""Tells which records describe the same event, from a few numbers about each.

Two records are one event if they share a response id and little speaks against it, since caches and mocks repeat ids.
Where either has none, they must come from different instrumentors, lie at the same time, and agree on whatever both
know of the model, the words and the usage.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.normalised.message import TOOL_CALL, USER
from turnscope_collector.normalised.step import Kind, Step

CLOCK_SKEW_US = 5_000_000
"""How far apart two records with one response id may lie."""

_FAILED = 1
_OF_TOOLS = 1
"""The bit that is set in the digest of a reply that calls tools."""
_SMALL = 2**31 - 1
_INSTANT_US, _CALLBACK_US = 1_000, 50_000
# A record is compared with this many that ended just before it, so that a flood of equal calls takes linear time.
_NEIGHBOURS = 32


class Sighting(Struct, frozen=True, gc=False):
    """One instrumentor's record of a step. Names and words are digests, and None is unknown."""

    trace: int
    span_id: str
    instrumentor: int
    service: int
    started_us: int
    ended_us: int
    event_id: int | None
    subject: str | None
    """The model, or the tool."""
    input_tokens: int | None
    cached_tokens: int
    output_tokens: int | None
    prompt: int | None
    reply: int | None
    is_tool: bool
    is_in_a_run: bool
    rank: int
    """Of the records of one event, the highest is kept."""
    version: int
    """Changes when the record learns something that its copies could use."""


Pair = tuple[Sighting, Sighting]


def sighting(step: Step, trace: int, is_in_a_run: bool, rank: int, version: int = 0) -> Sighting:
    is_tool, usage = step.kind is Kind.TOOL, step.usage
    event_id = step.tool_call_id if is_tool else step.response_id
    # Streams without usage are often recorded as zeros.
    is_counted = bool(usage.input_tokens or usage.output_tokens)
    return Sighting(
        trace,
        step.span_id,
        _name_digest(step.instrumentor) ^ step.is_relay ^ step.is_generic << 1,
        _name_digest(step.service_name or ""),
        step.start_ns // 1000,
        step.end_ns // 1000,
        xxh3_64_intdigest(event_id.encode()) if event_id else None,
        step.tool_name if is_tool else step.model,
        usage.input_tokens if is_counted else None,
        usage.cached_tokens,
        usage.output_tokens if is_counted else None,
        _arguments(step.arguments) if is_tool else _prompt(step),
        None if is_tool else _reply(step),
        is_tool,
        is_in_a_run,
        rank,
        version,
    )


def candidates(sightings: Collection[Sighting], *, in_one_trace: bool) -> set[Pair]:
    """Every two that could be one event, either within a trace or across traces."""
    ids = [each.event_id for each in sightings if each.event_id is not None and not each.is_tool]
    if len({each.instrumentor for each in sightings}) < 2 and len(ids) == len(set(ids)):
        return set()
    alike: dict[Hashable, list[Sighting]] = defaultdict(list)
    for each in sorted(sightings, key=attrgetter("ended_us", "started_us", "span_id", "rank")):
        clues = (each.event_id, each.output_tokens, each.reply, each.subject if each.is_tool else None)
        for clue in enumerate((*clues, in_one_trace or None)):
            if clue[1] is not None:
                alike[clue, each.is_tool].append(each)
    return {
        (earlier, later)
        for group in alike.values()
        for earlier, later in _neighbours(group)
        if (earlier.trace == later.trace) == in_one_trace and _could_be_one(earlier, later)
    }


def same_events(pairs: Iterable[Pair], is_allowed: Callable[[Pair], bool] = lambda pair: True) -> list[list[Sighting]]:
    """The records of each event that has several, best first. Calls that were made twice are paired off one to one."""
    events: dict[Sighting, list[Sighting]] = {}
    for one, other in sorted(filter(is_allowed, pairs), key=_distance):
        ours, theirs = events.get(one, [one]), events.get(other, [other])
        if ours is not theirs and all(_could_share(each, another) for each in ours for another in theirs):
            events.update(dict.fromkeys(joined := ours + theirs, joined))
    best_first = attrgetter("rank", "span_id", "version")
    return [sorted(event, key=best_first, reverse=True) for each, event in events.items() if each is event[0]]


def _neighbours(group: Sequence[Sighting]) -> Iterator[Pair]:
    for index in range(1, len(group)):
        later = group[index]
        for earlier in group[max(index - _NEIGHBOURS, 0) : index]:
            if earlier.instrumentor != later.instrumentor or _share_an_id(earlier, later):
                yield earlier, later


def _could_be_one(one: Sighting, other: Sighting) -> bool:
    if _differ(one.event_id, other.event_id):
        return False
    if one.is_tool:
        return _could_be_one_tool_call(one, other)
    is_across = one.trace != other.trace
    are_two_runs = is_across and one.is_in_a_run and other.is_in_a_run
    if not _share_an_id(one, other):
        if are_two_runs and not _end_together(one, other):
            return False
        # Two services may well get the same usage at the same moment.
        is_known = not is_across or one.service == other.service or bool(one.prompt and other.prompt)
        return is_known and (_coincide(one, other) or _is_noted_at_the_end(one, other)) and _agree(one, other)
    if one.instrumentor == other.instrumentor:
        return not are_two_runs and _coincide(one, other) and _agree(one, other)
    gap = max(one.started_us, other.started_us) - min(one.ended_us, other.ended_us)
    if gap <= 0:
        # Either may have its own wording of the prompt or the reply, or its own way to count.
        return (
            _replies_differ(one.reply, other.reply) + _differ(one.prompt, other.prompt) + _usage_differs(one, other) < 2
        )
    # One process has one clock, so there the later record must be a note that was written when the call was over.
    is_a_note = min(one.ended_us - one.started_us, other.ended_us - other.started_us) < _INSTANT_US
    may_be_apart = is_a_note or one.service != other.service or is_across
    return may_be_apart and gap <= CLOCK_SKEW_US and not are_two_runs and _agree(one, other)


def _could_be_one_tool_call(one: Sighting, other: Sighting) -> bool:
    if one.instrumentor == other.instrumentor:
        return False
    has_one_name, has_one_id = one.subject == other.subject, _share_an_id(one, other)
    if one.trace != other.trace:
        if (one.is_in_a_run and other.is_in_a_run) or _differ(one.prompt, other.prompt):
            return False
    elif has_one_name and has_one_id:
        return True
    return (has_one_name or has_one_id) and _coincide(one, other)


def _agree(one: Sighting, other: Sighting) -> bool:
    return (
        not (_replies_differ(one.reply, other.reply) or _differ(one.prompt, other.prompt) or _usage_differs(one, other))
        and (one.reply == _FAILED) == (other.reply == _FAILED)
        and _same_model(one.subject, other.subject)
    )


def _could_share(one: Sighting, other: Sighting) -> bool:
    if one.instrumentor == other.instrumentor:
        return _share_an_id(one, other) and _could_be_one(one, other)
    return not _differ(one.event_id, other.event_id)


def _distance(pair: Pair) -> tuple[Any, ...]:
    one, other = pair
    gap = abs(one.ended_us - other.ended_us) + abs(one.started_us - other.started_us)
    return not _share_an_id(*pair), one.prompt != other.prompt, gap, one.span_id, other.span_id, one.rank, other.rank


def _share_an_id(one: Sighting, other: Sighting) -> bool:
    return one.event_id is not None and one.event_id == other.event_id


def _differ(one: int | None, other: int | None) -> bool:
    return one is not None and other is not None and one != other


def _replies_differ(one: int | None, other: int | None) -> bool:
    """Of a reply with both words and tool calls, one instrumentor may have only the words."""
    return _differ(one, other) and (one or 0) & _OF_TOOLS == (other or 0) & _OF_TOOLS


def _coincide(one: Sighting, other: Sighting) -> bool:
    shorter, longer = sorted((one, other), key=lambda each: each.ended_us - each.started_us)
    return 2 * longer.started_us <= shorter.started_us + shorter.ended_us <= 2 * longer.ended_us


def _end_together(one: Sighting, other: Sighting) -> bool:
    """A quick call may fall within another agent's slow one, but copies end on the same reply."""
    shorter = min(one.ended_us - one.started_us, other.ended_us - other.started_us)
    return abs(one.ended_us - other.ended_us) <= shorter + _CALLBACK_US


def _is_noted_at_the_end(one: Sighting, other: Sighting) -> bool:
    """A callback makes its span when the call is over, and gives it no length."""
    call, note = sorted((one, other), key=attrgetter("started_us"))
    is_prompt = 0 <= note.started_us - call.ended_us < _CALLBACK_US and note.ended_us - note.started_us < _INSTANT_US
    return (
        is_prompt and call.ended_us - call.started_us >= _INSTANT_US and bool(call.input_tokens and note.input_tokens)
    )


def _usage_differs(one: Sighting, other: Sighting) -> bool:
    if one.input_tokens is None or other.input_tokens is None:
        return _differ(one.output_tokens, other.output_tokens)
    # One of them may have left the cache out.
    gap = abs(one.input_tokens - other.input_tokens)
    return gap not in (0, one.cached_tokens, other.cached_tokens) or _differ(one.output_tokens, other.output_tokens)


def _same_model(one: str | None, other: str | None) -> bool:
    """One may be the name that was asked for, and the other its dated snapshot or a router's name for it."""
    one, other = ((name or "").lower().rpartition("/")[2].removesuffix("-latest") for name in (one, other))
    return one in other or other in one


def _prompt(step: Step) -> int | None:
    for message in reversed(step.inputs or ()):
        if message.role == USER:
            return message.marks[-1] & _SMALL if message.marks else None
    return _digest(step.query) if step.query else None


def _reply(step: Step) -> int | None:
    if not step.outputs:
        return _FAILED if step.error else None
    reply = step.outputs[-1]
    if reply.calls_tools:
        # Some instrumentors leave out the ids of the calls, and some the words beside them.
        names = [part.get("name") or "" for part in reply.parts if part["type"] == TOOL_CALL]
        return _name_digest(" ".join(names)) | _OF_TOOLS
    return reply.marks[0] & _SMALL & ~_OF_TOOLS if reply.marks else None


def _arguments(arguments: Any) -> int | None:
    """The values alone, since some instrumentors do not have their names."""
    if arguments is None:
        return None
    values = arguments.values() if type(arguments) is dict else arguments if type(arguments) is list else [arguments]
    return _digest(" ".join(sorted(map(jsontext.as_text, values))))


def _digest(text: str) -> int:
    return xxh3_64_intdigest(text.encode()) & _SMALL


_name_digest = lru_cache(1024)(_digest)
