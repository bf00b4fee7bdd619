"""The producers that can be recorded, and where each departs from the script."""

from collections.abc import Callable
from typing import NamedTuple

from script import LONG, SHORT, Call


class Setup(NamedTuple):
    agent: str
    producer: str
    pass_on: str | None = "ask_fines"
    """The tool that reaches the fines agent, or None where a handoff is no tool call."""
    hands_off: bool = False
    has_ids: bool = True
    environment: dict = {}  # noqa: RUF012
    script: str = LONG
    rewrite: Callable = list
    """Changes a turn's replies into those that the framework needs. The views must show the changed ones."""
    phrase: Callable = lambda reply: reply
    """Puts a reply in the form that the framework asks the model for. The views must show it as it was."""
    untold: tuple[str, ...] = ()
    """What the wire does not tell about a turn."""


def _short(name, producer, **differences):
    return {name: Setup(f"with_{name.replace('-', '_')}.py", producer, script=SHORT)._replace(**differences)}


def _answering_by(tool, form="{}"):
    """For frameworks whose model answers by calling a tool. `form` is how it must write the words before a call."""

    def rewrite(replies):
        *before, last = replies
        return [*before, last._replace(calls=(Call(tool, {"answer": last.text}, last.text),))]

    def phrase(reply):
        return reply._replace(text=form.format("" if reply.calls[0].name == tool else reply.text or ""))

    return {"rewrite": rewrite, "phrase": phrase}


def _no_tool_fails(replies):
    return [
        reply._replace(calls=tuple(call._replace(result=call.result or "reserved") for call in reply.calls))
        for reply in replies
    ]


def _prefixed(prefix):
    """For frameworks that put the name of a tool's server or plugin before its own."""
    return lambda replies: [
        reply._replace(calls=tuple(call._replace(name=prefix + call.name) for call in reply.calls)) for reply in replies
    ]


NO_LIMIT = {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "100000"}
LANGFUSE = {"LANGFUSE_PUBLIC_KEY": "any", "LANGFUSE_SECRET_KEY": "any"}
OWN_SPANS = {"USE_OTEL_LITELLM_REQUEST_SPAN": "true"}
CACHE = "cache_read_tokens"
SETUPS = {
    "openai-agents": Setup("with_openai_agents.py", "openai-agents 0.28.0", None, True, environment=NO_LIMIT),
    "langgraph": Setup("with_langgraph.py", "langgraph 1.3.6, OpenInference", environment=NO_LIMIT),
    "openllmetry": Setup("with_langgraph.py", "langgraph 1.3.6, traceloop-sdk 0.62.4", environment={"TRACELOOP": "1"}),
    "strands": Setup("with_strands.py", "strands-agents 1.70.0"),
    "google-adk": Setup("with_google_adk.py", "google-adk 2.17.1", "transfer_to_agent", True),
    "agent-framework": Setup("with_agent_framework.py", "agent-framework-core 1.26.0", has_ids=False),
    "vercel-ai": Setup("with_vercel_ai.mjs", "ai 7.0.185"),
    **_short("llamaindex", "llama-index-core 0.14.26, OpenInference 4.6.1", untold=("agent",)),
    **_short("crewai", "crewai 1.15.44, OpenInference 1.1.21"),
    **_short("smolagents", "smolagents 1.26.0, OpenInference 0.1.43", untold=(CACHE,), **_answering_by("final_answer")),
    **_short(
        "dspy",
        "dspy 3.5.1, OpenInference 0.1.48",
        untold=("agent",),
        **_answering_by("submit", "<next_thought>\n{}\n</next_thought>"),
    ),
    **_short("haystack", "haystack-ai 3.4.1, opentelemetry-haystack 2.0.0", has_ids=False, untold=("agent",)),
    **_short(
        "haystack-openinference",
        "haystack-ai 3.4.1, OpenInference 0.1.46",
        agent="with_haystack.py",
        environment={"OPENINFERENCE": "1"},
        has_ids=False,
        untold=("agent", "tool_calls"),
    ),
    **_short("openlit", "openlit 1.45.0", has_ids=False, untold=("tool_calls",)),
    **_short("openlit-langchain", "langchain 1.7.1, openlit 1.45.0", agent="with_langchain.py"),
    **_short("mastra", "@mastra/core 1.85.0, @mastra/otel-exporter 1.5.1", agent="with_mastra.mjs"),
    **_short(
        "claude-agent-sdk",
        "claude-agent-sdk 0.2.205, OpenInference 0.1.22",
        rewrite=_prefixed("mcp__desk__"),
        untold=("agent", "llm_calls", "output_tokens"),
    ),
    **_short("langfuse", "langfuse 5.3.0", environment=LANGFUSE),
    **_short("langfuse-langchain", "langchain 1.7.1, langfuse 5.3.0", agent="with_langchain.py", environment=LANGFUSE),
    **_short("mlflow", "mlflow-tracing 3.19.0"),
    **_short("langsmith", "langsmith 0.18.3"),
    **_short("litellm", "litellm 1.115.1", environment=OWN_SPANS, untold=("tool_calls",)),
    **_short("semantic-kernel", "semantic-kernel 1.45.0", rewrite=_prefixed("desk-"), has_ids=False, untold=(CACHE,)),
    **_short("livekit", "livekit-agents 1.8.10"),
    **_short("livekit-old", "livekit-agents 1.3.5", agent="with_livekit.py", untold=("agent",)),
    **_short("pipecat", "pipecat-ai 1.15.0", untold=("agent", "tool_calls")),
    **_short("genkit", "genkit 1.42.0", agent="with_genkit.mjs", rewrite=_no_tool_fails, has_ids=False),
}
