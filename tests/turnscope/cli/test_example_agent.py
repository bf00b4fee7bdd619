import subprocess
import sys

import pytest

from tests.support.database import Reading
from tests.support.recordings import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--grpc"]], ids=["http", "grpc"])
def test_the_example_agent_reads_as_one_conversation(receiver, monkeypatch, flags):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.endpoints[bool(flags)])
    subprocess.run([sys.executable, ROOT / "examples" / "pydantic_ai_agent.py", *flags], check=True)
    db = Reading(receiver.reader)
    assert db.tuples("SELECT turn_count, llm_call_count, tool_call_count FROM conversations") == [(2, 4, 2)]
    roles = db.column("SELECT role FROM messages JOIN turns USING (turn_id) ORDER BY turn_index, position")
    assert roles == ["user", "assistant", "user", "assistant", "tool", "assistant", "tool", "assistant"]
