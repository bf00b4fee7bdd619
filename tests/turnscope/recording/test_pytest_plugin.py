import os
import subprocess
import sys
from importlib.metadata import EntryPoint
from tomllib import loads

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.models.instrumented import InstrumentationSettings

from tests.support.recordings import ROOT
from turnscope.recording.recording import recording
from turnscope_exporter.events import emit_event

SUITE = """
import os, sys
import turnscope
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

tracer = trace.get_tracer("made at import")

def umask():
    os.umask(mask := os.umask(0))
    return mask

MASK = umask()

def test_unused():
    assert {name for name in sys.modules if "turnscope" in name} == {"turnscope", "turnscope.pytest_plugin"}

async def test_passes(turnscope_recording):
    from pydantic_ai import Agent

    def weather(city: str) -> str:
        return "mild"

    with tracer.start_as_current_span("request"):
        await Agent("test", tools=[weather], name="guide").run("Oslo?")
    [turn] = turnscope_recording.turns()
    assert (turn.user_text, turn.agent_name) == ("Oslo?", "guide") and turn.input_tokens > 0
    assert [(call.tool_name, call.result) for call in turnscope_recording.tool_calls()] == [("weather", "mild")]
    assert len(turnscope_recording.llm_calls()) == 2
    assert turnscope_recording.sql("FROM spans WHERE name = 'request'").num_rows == 1
    assert umask() == MASK

def test_fails(turnscope_recording):
    with turnscope.Conversation() as conversation, conversation.start_turn(user_message="Is it raining?"):
        pass
    assert len(turnscope_recording.turns()) == 2

def test_nothing_is_left_behind():
    from pydantic_ai import Agent

    assert not Agent._instrument_default and not tracer.start_span("ignored").is_recording()
    trace.set_tracer_provider(provider := TracerProvider())
    assert tracer.start_span("kept").resource is provider.resource
"""


@pytest.mark.slow
def test_a_suite_under_xdist_records_each_test_apart_and_prints_a_failure(tmp_path):
    [plugin] = loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"].values()
    assert EntryPoint("turnscope", plugin, "pytest11").load().turnscope_recording
    (tmp_path / "test_suite.py").write_text(SUITE)
    plugins = ["-p", plugin, "-p", "xdist.plugin", "-p", "pytest_asyncio.plugin"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "-n1", "--asyncio-mode=auto"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert "1 failed, 3 passed" in done.stdout, done.stdout
    transcript = done.stdout.partition("turnscope transcript")[2]
    assert "Is it raining?" in transcript
    assert "Oslo" not in transcript
    assert "assert 1 == 2" in done.stdout


async def test_a_private_provider_is_heard_and_still_exports():
    exported, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exported))
    agent, before = Agent("test"), trace.get_tracer_provider()
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    await agent.run("Before")
    with recording() as recorded:
        await agent.run("First")
        assert [turn.user_text for turn in recorded.turns()] == ["First"]
        await agent.run("Second")
        emit_event("noted", {})
        assert [message.text for message in recorded.messages() if message.role == "user"] == ["First", "Second"]
        assert recorded.sql("SELECT event_name FROM logs").to_pylist() == [{"event_name": "noted"}]
    assert len(exported.get_finished_spans()) == 6
    assert trace.get_tracer_provider() is before
