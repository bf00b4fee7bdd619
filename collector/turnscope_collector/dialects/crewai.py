"""CrewAI under OpenInference. A crew's kickoff is the turn, and each task is a run of the agent that does it."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import openinference
from turnscope_collector.dialects.common.exchange import MESSAGES
from turnscope_collector.dialects.values import listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_collector.normalised.step import Kind, Step


def _read(span: Span) -> Step:
    get = span.attributes.get
    step = openinference.read(span)
    if step.kind is Kind.AGENT:
        output = mapping(openinference.value(span, openinference.OUTPUT))
        step.agent_name = (text(get("graph.node.id") or output.get("agent")) or step.agent_name or "").strip() or None
        # The model is given the task inside a template.
        if task := text(output.get("description") or get("task_description")):
            step.inputs = MESSAGES.value([task])
        step.history = MESSAGES.value(listed(output.get("messages"))) or None
    elif step.kind is Kind.LLM:
        # The event listener gives a reply that asks for tools as the bare list of them.
        calls = listed(openinference.value(span, openinference.OUTPUT))
        if calls and all("function" in mapping(call) for call in calls):
            step.outputs = MESSAGES.value([{"role": ASSISTANT, "content": "", "tool_calls": calls}])
    elif "crew_tasks" in span.attributes:
        # A crew's inputs only fill the blanks in its tasks, and its name may hold a random id.
        step.inputs = None
        step.agent_name = "Crew" if span.name.startswith("Crew_") else span.name.removesuffix(".kickoff")
    return step


DIALECT = openinference.instrumentor(
    "crewai", _read, ("crew_tasks", "crew_agents", "crew_inputs", "flow_inputs", "task_description", "tool.task_name")
)
