"""What an LLM call was given, and how that differs from the call before."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from pydantic import JsonValue

from turnscope_reader.formatting import plural
from turnscope_reader.queries.sql import sql, values
from turnscope_reader.transcript.call_pairs import CallPair
from turnscope_reader.transcript.previews import select_rows
from turnscope_reader.transcript.rows import SpanKey, span_key
from turnscope_reader.transcript.values import as_text, structure
from turnscope_schemas.parts import MediaPart, ToolCallPart, ToolResultPart
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import ContextMessage, LlmCall

Fate = Literal["kept", "added", "dropped", "rewritten", "summarised", "summary"]
Contexts = dict[SpanKey, list[ContextMessage]]

_ALIKE = 0.6
_COMPARED_WORDS = 300
_PREVIEW_LENGTH = 1_000


class Change(NamedTuple):
    fate: Fate
    """A `summary` stands in the place of the messages that were `summarised`."""
    message: ContextMessage
    before: ContextMessage | None = None
    """What a rewritten message used to be."""


class ToolChanges(NamedTuple):
    added: list[str]
    removed: list[str]
    changed: list[str]


@dataclass(frozen=True)
class Context:
    call: LlmCall
    previous: LlmCall | None
    changes: list[Change]
    """The messages that the call was given, in order, with those that it lost where they used to be."""
    is_continued: bool = False
    """The provider holds the history, as with a previous response's id, so only what is new was sent."""

    @property
    def messages(self) -> list[ContextMessage]:
        return [change.message for change in self.changes if change.fate not in ("dropped", "summarised")]

    @property
    def instructions(self) -> Literal["same", "added", "changed", "missing"]:
        now = self.call.system_instructions
        before = self.previous.system_instructions if self.previous else now
        return "same" if now == before else "missing" if not now else "changed" if before else "added"

    @property
    def tools(self) -> ToolChanges:
        now, before = tools_of(self.call), tools_of(self.previous or self.call)
        return ToolChanges(
            [name for name in now if name not in before],
            [name for name in before if name not in now],
            [name for name in now if name in before and now[name] != before[name]],
        )

    @property
    def losses(self) -> str:
        """Such as "2 messages dropped, 1 rewritten"; empty if the history is whole."""
        fates = Counter(change.fate for change in self.changes if change.message.role != "system")
        lost = [(fates[fate], fate) for fate in ("dropped", "summarised", "rewritten") if fates[fate]]
        return ", ".join(f"{plural(n, 'message') if i == 0 else n} {fate}" for i, (n, fate) in enumerate(lost))


def load_context(reader: Reader, pair: CallPair) -> Context:
    return compared(pair, fetch_contexts(reader, [call for call in (pair.call, pair.previous) if call]))


def fetch_contexts(reader: Reader, calls: Collection[LlmCall], *, are_whole: bool = True) -> Contexts:
    contexts: Contexts = defaultdict(list)
    if calls:
        scope = sql(
            "conversation_id IN ({ids}) AND span_id IN ({spans})",
            ids=values({call.conversation_id for call in calls}),
            spans=values({call.span_id for call in calls}),
        )
        rows = select_rows(reader, "contexts", ContextMessage.model_fields, scope, None if are_whole else ())
        for message in sorted(map(ContextMessage.from_row, rows), key=lambda message: message.position):
            contexts[message.trace_id, message.span_id].append(message)
    return contexts


def compared(pair: CallPair, contexts: Contexts) -> Context:
    call, previous, between, _ = pair
    given = contexts[span_key(call)]
    if previous is None or not given:
        return Context(call, None, [Change("kept", message) for message in given])
    earlier = contexts[span_key(previous)]
    if not pair.is_trimmed and _has_only_news(given, earlier):
        return Context(call, previous, [Change("kept" if m.role == "system" else "added", m) for m in given], True)
    said = set(map(_start, between))
    matcher = SequenceMatcher(None, list(map(fingerprint, earlier)), list(map(fingerprint, given)), autojunk=False)
    changes: list[Change] = []
    for operation, old_start, old_end, start, end in matcher.get_opcodes():
        if operation == "equal":
            changes += [Change("kept", message) for message in given[start:end]]
        else:
            changes += _replaced(earlier[old_start:old_end], given[start:end], said)
    return Context(call, previous, _with_unsent(changes, between, given))


def tools_of(call: LlmCall) -> dict[str, JsonValue]:
    """The tools on offer, by name. OpenAI's own shape keeps the name under `function`."""
    tools: dict[str, JsonValue] = {}
    for tool in call.tool_definitions if isinstance(call.tool_definitions, list) else ():
        inner = tool.get("function", tool) if isinstance(tool, dict) else None
        name = inner.get("name") or inner.get("type") if isinstance(inner, dict) else tool
        tools[as_text(name)] = inner
    return tools


def fingerprint(message: ContextMessage) -> tuple[object, ...]:
    """What a message says, ignoring the white space and JSON layout that resending it may change."""
    traits: list[object] = [message.role, "".join((message.text or "").split())]
    for part in message.parts:
        if isinstance(part, ToolCallPart):
            traits.append((part.id, part.name, as_text(structure(part.arguments) or part.arguments)))
        elif isinstance(part, ToolResultPart):
            traits.append(part.id)
        elif isinstance(part, MediaPart):
            traits.append(part.content or part.uri or part.file_id)
    return tuple(traits)


def _start(message: ContextMessage) -> tuple[str, str, frozenset[tuple[str, str]]]:
    """Enough to know a message by, and the same for its preview as for the whole."""
    return message.role, "".join((message.text or "")[:_PREVIEW_LENGTH].split()), frozenset(_call_ids(message))


def _has_only_news(given: list[ContextMessage], earlier: list[ContextMessage]) -> bool:
    roles = {message.role for message in given} - {"system"}
    starts_alike = list(map(fingerprint, given[: len(earlier)])) == list(map(fingerprint, earlier))
    return bool(roles) and "assistant" not in roles and not starts_alike


def _replaced(
    old: Sequence[ContextMessage], new: Sequence[ContextMessage], said: Collection[object]
) -> Iterator[Change]:
    gone = list(old)
    placed: list[Change] = []
    for message in new:
        is_news = _start(message) in said
        index = None if is_news else next((i for i, before in enumerate(gone) if _is_rewrite(before, message)), None)
        if index is not None:
            placed.append(Change("rewritten", message, gone.pop(index)))
        else:
            may_be_summary = not is_news and message.role != "tool" and bool(message.text)
            placed.append(Change("summary" if may_be_summary else "added", message))
    summary = next((change for change in placed if change.fate == "summary"), None) if len(gone) > 1 else None
    if summary is None and len(old) == len(new) == len(gone) == 1 and placed[0].fate == "summary":
        yield Change("rewritten", new[0], old[0])
        return
    yield from (Change("summarised" if summary else "dropped", message) for message in gone)
    for change in placed:
        yield change._replace(fate="added") if change.fate == "summary" and change is not summary else change


def _with_unsent(changes: list[Change], between: Sequence[ContextMessage], given: list[ContextMessage]) -> list[Change]:
    """Add what was said since the last call and never sent, except results: a tool may serve only the application."""
    words = "".join("".join((message.text or "").split()) for message in given)
    ids = set().union(*map(_call_ids, given))

    def was_sent(message: ContextMessage) -> bool:
        _, text, called = _start(message)
        return bool(called & ids) or (text in words and bool(text or not called))

    fate: Fate = "summarised" if any(change.fate == "summary" for change in changes) else "dropped"
    unsent = [Change(fate, message) for message in between if message.role != "tool" and not was_sent(message)]
    place = max((i + 1 for i, change in enumerate(changes) if change.fate not in ("added", "summary")), default=0)
    if fate == "summarised":
        place = next(i for i, change in enumerate(changes) if change.fate == "summary")
    return [*changes[:place], *unsent, *changes[place:]]


def _is_rewrite(before: ContextMessage, after: ContextMessage) -> bool:
    if before.role != after.role:
        return False
    if before.role == "system" or _call_ids(before) & _call_ids(after):
        return True
    old, new = ((message.text or "")[: 20 * _COMPARED_WORDS].split()[:_COMPARED_WORDS] for message in (before, after))
    if not (old and new):
        return False
    is_cut_short = len(new) > 3 and old[: len(new) - 1] == new[:-1]
    return is_cut_short or SequenceMatcher(None, old, new).quick_ratio() >= _ALIKE


def _call_ids(message: ContextMessage) -> set[tuple[str, str]]:
    return {
        (part.type, part.id) for part in message.parts if isinstance(part, ToolCallPart | ToolResultPart) and part.id
    }
