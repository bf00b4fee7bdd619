import subprocess
import sys
import time

from turnscope_collector.access.local import StoreReader

PROGRAM = """
import sys, turnscope
from opentelemetry import trace
turnscope.configure(endpoint=sys.argv[1])
tracer = trace.get_tracer("other")
with turnscope.Conversation(agent_name="support", conversation_id="c") as conversation:
    with conversation.start_turn(user_message="Where is it?") as turn:
        with turn.start_tool(name="quick"):
            pass
        tracer.start_span("dropped", attributes={"gen_ai.operation.name": "chat"})
        long = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5", "gen_ai.input.messages": "x" * 9000}
        with turn.start_tool(name="slow", arguments={"order": "A-3"}), tracer.start_as_current_span("plain"):
            with tracer.start_as_current_span("chat", attributes=long):
                sys.stdin.read()
"""


def test_a_slow_step_is_announced_in_log_records_and_no_total_counts_it(receiver):
    reader = StoreReader(receiver.store)

    def rows(query):
        return [tuple(row.values()) for row in reader.sql(query).to_pylist()]

    with subprocess.Popen([sys.executable, "-c", PROGRAM, receiver.endpoints.http_url], stdin=subprocess.PIPE) as agent:
        running = "SELECT kind, name, arguments_preview FROM running_steps ORDER BY started_at"
        deadline = time.monotonic() + 60
        while (len(rows(running)) < 3 or not rows("FROM spans")) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert rows(running) == [
            ("agent", "support", None),
            ("tool", "slow", '{"order":"A-3"}'),
            ("llm", "gpt-5", None),
        ]
        totals = "SELECT conversation_id, user_text, status, llm_call_count, tool_call_count FROM turns"
        assert rows(totals) == [("c", "Where is it?", "incomplete", 0, 1)]
        assert rows("SELECT name FROM spans") == [("execute_tool quick",)]
        assert rows("SELECT max(length(attributes)) < 1000 FROM logs") == [(True,)]
    assert agent.returncode == 0
    assert rows(totals) == [("c", "Where is it?", "ok", 1, 2)]
    assert rows(running) == []
