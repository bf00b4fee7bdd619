"""The first thing that differs between two calls, in the order that providers cache them: tools, instructions, history.

Appending is no change. Neither is a field that the model does not read, such as a cache marker that moved.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from turnscope_collector import jsontext
from turnscope_collector.findings.conversations import Call, Content, history
from turnscope_collector.findings.finding import quoted, tool_named, whose
from turnscope_collector.findings.text_difference import Difference
from turnscope_collector.findings.tool_lists import tools_by_name
from turnscope_collector.normalised.message import ASSISTANT, REASONING, SYSTEM, TOOL_CALL, Message

# Anthropic takes four cache markers, and each can leave one message and join another.
_MOST_COMPARED = 9
_MEDIA_FIELDS = ("content", "uri", "file_id")


class Change(NamedTuple):
    cause: str
    summary: str
    evidence: str
    is_small: bool = False
    """What changed is still mostly the same, which shows that the two calls do the same job."""


class Prefixes:
    """Two calls whose contexts have been loaded."""

    def __init__(self, previous: Call, call: Call, content: Content) -> None:
        self._previous, self._call, self._roles = previous, call, content.roles
        self._before, self._now = history(previous, content), history(call, content)
        self._agent = whose(call.agent_name)
        differing = (place for place, (old, new) in enumerate(zip(self._before, self._now, strict=False)) if old != new)
        self._places = list(islice(differing, _MOST_COMPARED))

    @property
    def is_recorded(self) -> bool:
        return bool(self._before and self._now and self._previous.is_content_whole and self._call.is_content_whole)

    @property
    def continues(self) -> bool:
        """Whether the later call takes up the earlier one's dialogue."""
        before, now = self._before, self._now
        is_answered = len(now) > len(before) and self._roles[now[len(before)]] == ASSISTANT
        is_same_job = self._call.instructions_key == self._previous.instructions_key
        return not set(before).isdisjoint(now) or (is_answered and is_same_job)

    def wanted(self) -> Iterator[int | None]:
        """The keys of the messages that `first_change` reads."""
        previous, call = self._previous, self._call
        for keys in (
            (previous.definitions_key, call.definitions_key),
            (previous.instructions_key, call.instructions_key),
        ):
            if keys[0] != keys[1]:
                yield from keys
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

    def _of_instructions(self, messages: Mapping[int, Message]) -> Change | None:
        old_key, key = self._previous.instructions_key, self._call.instructions_key
        if old_key == key:
            return None
        old, new = ("" if each is None else messages[each].text or "" for each in (old_key, key))
        # The instructions may be all the system messages in the context, and a further one is only appended.
        is_appended = (
            new.startswith(old) and self._call.context[: len(self._previous.context)] == self._previous.context
        )
        if old == new or (
            is_appended and SYSTEM in map(self._roles.get, self._call.context[len(self._previous.context) :])
        ):
            return None
        if not (old and new):
            evidence = f"{quoted(old or new)} was {'left out' if old else 'added'}"
            return Change("instructions", f"a change in {self._agent} instructions", evidence)
        difference = Difference.of(old, new)
        what = "the time" if difference.is_in_a_time else "a change"
        return Change("instructions", f"{what} in {self._agent} instructions", str(difference), difference.is_small)

    def _of_history(self, messages: Mapping[int, Message]) -> Change | None:
        for place in self._places:
            old, new = messages[self._before[place]], messages[self._now[place]]
            if (before := _as_read(old)) == (now := _as_read(new)):
                continue
            which = f"message {place + 1:,} ({old.role})"
            if self._now[place] in self._before[place:] and self._before[place] not in self._now[place:]:
                return Change("history", f"trimming {self._agent} history", f"{which}, {quoted(before)}, was dropped")
            if old.text == new.text and old.reasoning and not new.reasoning:
                return Change("history", f"dropping {self._agent} reasoning", f"{which} came without it")
            difference = Difference.of(before, now)
            what = "the time" if difference.is_in_a_time else "an edit"
            return Change("history", f"{what} in {self._agent} history", f"in {which}, {difference}")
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
