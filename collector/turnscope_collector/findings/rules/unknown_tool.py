"""A model called a tool that it had not been offered."""

import re
from collections.abc import Iterator

from turnscope_collector.findings.finding import Finding, tool_named, whose
from turnscope_collector.findings.runs import Run
from turnscope_collector.findings.tool_lists import is_providers_call, tools_by_name
from turnscope_collector.normalised.message import TOOL_CALL, Message
from turnscope_collector.normalised.step import Step

_MOST_LISTED = 5
_NAMESPACE = re.compile(r"^.*(\.|/|__)")


def find(run: Run) -> Iterator[Finding]:
    for placed in run.calls:
        call, definitions = placed.step, placed.step.tool_definitions
        if not (definitions and call.outputs and call.outputs[0].calls_tools):
            continue
        asked = [part for part in call.outputs[0].parts if part["type"] == TOOL_CALL and not is_providers_call(part)]
        for name in dict.fromkeys([part["name"] for part in asked if part.get("name")]):
            if f'"{name}"' not in (definitions.text or "") and (
                offered := _offered_instead(run, call, definitions, name)
            ):
                listed = ", ".join(map(tool_named, offered[:_MOST_LISTED])) + "…" * (len(offered) > _MOST_LISTED)
                yield Finding(
                    kind="unknown_tool",
                    span_id=call.span_id,
                    summary=f"{whose(run.agent_name)} model called {tool_named(name)}, which was not offered",
                    message=f"The model called {tool_named(name)}, which was not among its tools: {listed}.",
                )


def _offered_instead(run: Run, call: Step, definitions: Message, name: str) -> list[str]:
    """Empty if there is a sign that the recorded list is not the whole offer."""
    offered = list(tools_by_name(definitions) or ())
    has_run = any(tool.step.tool_name == name and not tool.step.error for tool in run.tools)
    is_respelled = _NAMESPACE.sub("", name).removesuffix("_call") in [_NAMESPACE.sub("", each) for each in offered]
    # A provider's own tools are called by names that it chooses, and a search can load more.
    is_providers = name.endswith("_call") or any("tool_search" in each for each in offered)
    return [] if call.hints or has_run or is_respelled or is_providers else offered
