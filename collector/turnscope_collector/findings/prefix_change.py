"""The first thing that differs between two calls, in the order that providers cache them: tools, instructions, history.

Appending is no change. Neither is a field that the model does not read, such as a cache marker that moved.
"""

from collections.abc import Iterator, Mapping
from itertools import dropwhile, islice
from typing import NamedTuple

from turnscope_collector import jsontext
from turnscope_collector.findings.conversations import Call, Content
from turnscope_collector.findings.finding import quoted, tool_named, whose
from turnscope_collector.findings.text_difference import Difference
from turnscope_collector.findings.tool_lists import tools_by_name
from turnscope_collector.normalised.message import ASSISTANT, REASONING, SYSTEM, TOOL_CALL, Message

# Anthropic takes four cache markers, and each can leave one message and join another.
_MOST_COMPARED = 9
# Instructions that begin with this many of the same characters are taken to be one agent's.
_SHORTEST_OPENING = 200
_MEDIA_FIELDS = ("content", "uri", "file_id")


class Change(NamedTuple):
    cause: str
    summary: str
    evidence: str
    is_small: bool = False
    """What changed is still mostly the same, which shows that the two calls do the same job."""
    removed: int = 0
    """Characters that were not sent again, and that no cache could therefore have saved."""
    is_last: bool = False
    """It lies in the last message of the earlier call."""


class Prefixes:
    """Two calls whose contexts have been loaded."""

    def __init__(self, previous: Call, call: Call, content: Content) -> None:
        self._previous, self._call, self._roles = previous, call, content.roles
        self._before, self._now = (
            list(dropwhile(lambda key: content.roles[key] == SYSTEM, each.context)) for each in (previous, call)
        )
        self._agent = whose(call.agent_name)
        differing = (place for place, (old, new) in enumerate(zip(self._before, self._now, strict=False)) if old != new)
        self._places = list(islice(differing, _MOST_COMPARED))

    @property
    def is_recorded(self) -> bool:
        return bool(self._before and self._now and self._previous.is_content_whole and self._call.is_content_whole)

    @property
    def continues(self) -> bool:
        """Whether the later call takes up the earlier one's dialogue, and not just its opening examples."""
        if not self._places:
            return True
        before, now, first = self._before, self._now, self._places[0]
        is_answered = len(now) > len(before) and self._roles[now[len(before)]] == ASSISTANT
        is_same_job = first > 0 or self._call.instructions_key == self._previous.instructions_key
        return not set(before[first:]).isdisjoint(now[first:]) or (is_answered and is_same_job)

    def is_handoff(self, messages: Mapping[int, Message]) -> bool:
        """Where agents have no names, only their instructions tell them apart."""
        if self._call.agent_name or self._previous.instructions_key == self._call.instructions_key:
            return False
        difference = Difference.of(*self._instructions(messages))
        return (
            bool(difference.old and difference.new) and difference.start < _SHORTEST_OPENING and not difference.is_small
        )

    def wanted(self) -> Iterator[int | None]:
        """The keys of the messages that `first_change` reads."""
        previous, call = self._previous, self._call
        for keys in (
            (previous.definitions_key, call.definitions_key),
            (previous.instructions_key, call.instructions_key),
        ):
            if keys[0] != keys[1]:
                yield from keys
        if previous.instructions_key != call.instructions_key:
            yield from (key for key in (*self._before, *self._now) if self._roles[key] == SYSTEM)
        for place in self._places:
            yield from (self._before[place], self._now[place])

    def first_change(self, messages: Mapping[int, Message]) -> Change | None:
        return self._of_tools(messages) or self._of_instructions(messages) or self._of_history(messages)

    def _of_tools(self, messages: Mapping[int, Message]) -> Change | None:
        old_key, key = self._previous.definitions_key, self._call.definitions_key
        # Some producers record the tools with a run's first call only.
        if old_key is None or key is None or old_key == key:
            return None
        old, new = tools_by_name(messages[old_key]), tools_by_name(messages[key])
        if old is None or new is None:
            old, new = {"the list": messages[old_key].text}, {"the list": messages[key].text}
        if added := [name for name in new if name not in old]:
            return Change("tools", f"a tool added to {self._agent} list", f"{_listed(added)} added")
        if removed := [name for name in old if name not in new]:
            return Change("tools", f"a tool taken from {self._agent} list", f"{_listed(removed)} removed")
        for was_there, name in zip(old, new, strict=True):
            if was_there != name:
                moved = f"{tool_named(name)} moved ahead of {tool_named(was_there)}"
                return Change("tools", f"the order of {self._agent} tools", moved, is_small=True)
            if (before := jsontext.as_text(old[name])) != (now := jsontext.as_text(new[name])):
                evidence = f"in {tool_named(name)}, {Difference.of(before, now)}"
                return Change("tools", f"a change in {self._agent} tools", evidence, is_small=True)
        return None

    def _instructions(self, messages: Mapping[int, Message]) -> Iterator[str]:
        """They may be all the system messages in the context, and those within the history are compared with that."""
        for call, history in ((self._previous, self._before), (self._call, self._now)):
            text = messages[call.instructions_key].text or "" if call.instructions_key else ""
            for key in reversed(history):
                if self._roles[key] == SYSTEM and (late := messages[key].text):
                    text = f"\n\n{text}".removesuffix(f"\n\n{late}")[2:]
            yield text

    def _of_instructions(self, messages: Mapping[int, Message]) -> Change | None:
        if self._previous.instructions_key == self._call.instructions_key:
            return None
        old, new = self._instructions(messages)
        if old == new:
            return None
        if not (old and new):
            evidence = f"{quoted(old or new)} was {'left out' if old else 'added'}"
            return Change("instructions", f"a change in {self._agent} instructions", evidence, removed=len(old))
        difference = Difference.of(old, new)
        what = "the time" if difference.is_in_a_time else "a change"
        summary = f"{what} in {self._agent} instructions"
        return Change("instructions", summary, str(difference), difference.is_small, difference.removed)

    def _of_history(self, messages: Mapping[int, Message]) -> Change | None:
        for place in self._places:
            old, new = messages[self._before[place]], messages[self._now[place]]
            if (before := _as_read(old)) == (now := _as_read(new)):
                continue
            which, difference = f"message {place + 1:,} ({old.role})", Difference.of(before, now)
            if self._now[place] in self._before[place:] and self._before[place] not in self._now[place:]:
                summary, evidence = f"trimming {self._agent} history", f"{which}, {quoted(before)}, was dropped"
            elif old.text == new.text and old.reasoning and not new.reasoning:
                summary, evidence = f"dropping {self._agent} reasoning", f"{which} came without it"
            else:
                what = "the time" if difference.is_in_a_time else "an edit"
                summary, evidence = f"{what} in {self._agent} history", f"in {which}, {difference}"
            removed = 0 if self._before[place] in self._now[place:] else difference.removed
            return Change("history", summary, evidence, removed=removed, is_last=place == len(self._before) - 1)
        if len(self._now) < len(self._before):
            evidence = f"it went from {len(self._before):,} messages to {len(self._now):,}"
            return Change("history", f"trimming {self._agent} history", evidence)
        return None


def _as_read(message: Message) -> str:
    pieces = [message.text or ""]
    for part in message.parts:
        if part["type"] == TOOL_CALL:
            pieces.append(f"{part.get('name')}({jsontext.as_text(part.get('arguments'))})")
        elif part["type"] in ("blob", "uri", "file", REASONING):
            pieces += [part[name] for name in _MEDIA_FIELDS if name in part]
    return "\n".join(filter(None, pieces))


def _listed(names: list[str]) -> str:
    return (
        f"{tool_named(names[0])} was" if len(names) == 1 else f"{tool_named(names[0])} and {len(names) - 1} more were"
    )
