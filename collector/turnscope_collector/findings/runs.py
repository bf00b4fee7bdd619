"""A turn's steps, sorted into the runs that the rules for one turn read."""

from msgspec import Struct, field

from turnscope_collector.assembly.segment import PlacedStep, Segment
from turnscope_collector.normalised.step import Kind


class Run(Struct, gc=False):
    """The steps of one agent, in order, without those of its sub-agents."""

    agent_name: str | None
    calls: list[PlacedStep] = field(default_factory=list)
    tools: list[PlacedStep] = field(default_factory=list)


def runs_of(segment: Segment) -> list[Run]:
    runs: dict[tuple[int, str | None], Run] = {}
    for placed in segment.steps:
        if (kind := placed.step.kind) is Kind.LLM or kind is Kind.TOOL:
            place = placed.place
            # What a tool calls directly has no run, and only its parent tells it from what the next tool calls.
            key = place.depth, place.run_span_id or (placed.step.parent_span_id if place.depth else None)
            if (run := runs.get(key)) is None:
                run = runs[key] = Run(place.agent_name)
            (run.calls if kind is Kind.LLM else run.tools).append(placed)
    return list(runs.values())
