"""A transcript's entries, grouped as a page nests them: by turn, and within that by sub-agent."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rich.text import Text

from turnscope_reader.terminal import glyphs
from turnscope_reader.transcript.entries import Entry, Fork, SubAgent, TurnStart
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.spans import TimedSpan
from turnscope_reader.transcript.timeline import Timeline, timeline_of_steps

# In percent, so that an instant can still be seen.
_NARROWEST_BAR = 0.4
# Deeper sub-agents are drawn at this level, as each one narrows the page.
_DEEPEST = 8


class Node(NamedTuple):
    entry: Entry
    children: list["Node"]


class Bar(NamedTuple):
    span: TimedSpan
    kind: str
    left: float
    width: float
    """Both in percent of the turn."""


@dataclass
class Section:
    start: TurnStart
    anchor: str
    entries: list[Entry] = field(default_factory=list)
    forks_before: list[Fork] = field(default_factory=list)
    forks_after: list[Fork] = field(default_factory=list)

    @property
    def status(self) -> Text:
        return glyphs.status(self.start.turn.status, self.start.turn.error_count, self.start.has_failed_check)

    @property
    def nodes(self) -> list[Node]:
        top: list[Node] = []
        holders: dict[str, list[Node]] = {}
        for entry in self.entries:
            node = Node(entry, [])
            (holders[entry.inside[:_DEEPEST][-1]] if entry.inside else top).append(node)
            if isinstance(entry, SubAgent):
                holders[entry.key] = node.children
        return top

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of_steps(self.start.turn, self.entries)

    @property
    def bars(self) -> list[Bar]:
        """None for a turn whose times are unknown."""
        timeline = self.timeline
        percent = (timeline.end_ns - timeline.start_ns) / 100
        bars = []
        for span in timeline.spans if percent and self.start.turn.duration_ms is not None else ():
            width = max((span.end_ns - span.start_ns) / percent, _NARROWEST_BAR)
            left = min((span.start_ns - timeline.start_ns) / percent, 100 - width)
            kind = "failed" if span.status == "error" else timeline.kinds.get(span[:2], "other")
            bars.append(Bar(span, kind, round(left, 1), round(width, 1)))
        return bars


def sections(transcript: Transcript, prefix: str = "") -> list[Section]:
    found: list[Section] = []
    forks: list[Fork] = []
    for entry in transcript.entries:
        if isinstance(entry, TurnStart):
            # A fork numbers its own turns from 1 again.
            name = f"inherited-{len(found) + 1}" if entry.is_inherited else f"turn-{entry.turn.turn_index}"
            found.append(Section(entry, prefix + name, forks_before=forks))
            forks = []
        elif isinstance(entry, Fork):
            (forks if entry.direction == "from" else found[-1].forks_after).append(entry)
        else:
            found[-1].entries.append(entry)
    return found
