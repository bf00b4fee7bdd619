"""`turnscope replay` on 200 turns, from the start of the command to its end."""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import report

_EXAMPLE = Path(__file__).parent.parent / "examples" / "replay"
_RECORD = """
import sys
from pathlib import Path

from app import agent
from turnscope.recording.recording import recording
from turnscope_reader.exports.otlp import otlp_lines

with recording() as recorded:
    for conversation in range(40):
        history = []
        for turn in range(5):
            history = agent.run_sync(f"Order A-{conversation}{turn}?", message_history=history).all_messages()
    ids = [conversation.conversation_id for conversation in recorded.conversations()]
    Path(sys.argv[1]).write_bytes(b"".join(otlp_lines(recorded._reader, ids)))
"""


def measure() -> None:
    with TemporaryDirectory() as folder:
        turns = str(Path(folder, "turns.otlp.jsonl"))
        _python("-c", _RECORD, turns)
        for model, kind in (("live", "a scripted model"), ("recorded", "recorded replies")):
            database = ["--db", str(Path(folder, f"{model}.duckdb"))]
            _python("-m", "turnscope", "import", turns, *database)
            command = ["-m", "turnscope", "replay", "agent:returns", "--agent", "app:agent", "--model", model]
            before = _processor_seconds()
            seconds = report.seconds_for(lambda: _python(*command, *database, expecting="200 same"))  # noqa: B023
            measured = f"{seconds:.1f} s ({_processor_seconds() - before:.1f} s of CPU)"
            report.figure(f"Replay 200 turns with a tool call each, and {kind}", measured, "20 s", seconds <= 20)


def _python(*arguments: str, expecting: str = "") -> None:
    done = subprocess.run([sys.executable, *arguments], cwd=_EXAMPLE, capture_output=True, text=True)
    assert done.returncode == 0 and expecting in done.stdout, done.stdout + done.stderr


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
