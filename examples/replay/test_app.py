"""The first test needs the conversation that docs/replay.md exports, and passes once the agent is fixed."""

from app import agent

import turnscope


def test_the_lamp_can_be_returned():
    turnscope.replay(agent, "lamp.otlp.jsonl").assert_ok()


def test_an_order_is_looked_up_once(turnscope_recording):
    agent.run_sync("Can I return order A-7?")
    assert [call.arguments for call in turnscope_recording.tool_calls()] == [{"order_id": "A-7"}]
