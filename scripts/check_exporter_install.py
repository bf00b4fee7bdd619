"""Installs turnscope-exporter alone in a new environment, and checks its size and that its turns arrive.

    python -m scripts.check_exporter_install [REQUIREMENT]

By default it installs an sdist that it builds from this tree.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import turnscope
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings

ROOT = Path(__file__).parents[1]
LIMIT_MB = 30
PROGRAM = """
import sys
from opentelemetry import logs
from turnscope import *
from turnscope.conversation.adapters import anthropic, openai
from turnscope_schemas import parts, records

def assert_fails(call, remedy):
    try:
        call()
    except (ImportError, TurnscopeError) as error:
        assert remedy in str(error), error
    else:
        sys.exit(f"nothing asked for {remedy}")

assert_fails(connect, "pip install turnscope")
assert_fails(lambda: configure(protocol="grpc"), "turnscope-exporter[grpc]")
configure(endpoint=sys.argv[1])
with Conversation().start_turn(user_message="Hello.") as turn:
    turn.start_llm(model="gpt-5").output("Hi.")
    logs.get_logger("check").emit(body="said")
"""


def run(*command: str | Path) -> None:
    # With this tree on its path, the new environment would have all of turnscope.
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": ""})


def check(folder: Path, requirement: str | None) -> None:
    if requirement is None:
        run(sys.executable, "-m", "build", "--quiet", "--sdist", "--outdir", folder, ROOT / "exporter")
        requirement = str(next(folder.glob("*.tar.gz")))
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv" / "bin" / "python"
    pip = (sys.executable, "-m", "pip", "--python", python, "--quiet", "--disable-pip-version-check")
    run(*pip, "install", "--constraint", ROOT / "constraints.txt", requirement)
    megabytes = sum(file.stat().st_size for file in (folder / "venv" / "lib").rglob("*") if file.is_file()) / 1e6

    database = folder / "received.duckdb"
    with receiving(Settings(database, http_port=0, grpc_port=0)) as receiver:
        run(python, "-I", "-c", PROGRAM, receiver.endpoints.http_url)
    query = "SELECT user_text, assistant_text, (SELECT count(*) FROM logs) AS logs FROM turns"
    arrived = turnscope.connect(database).sql(query).to_pylist()
    print(f"turnscope-exporter takes {megabytes:.1f} MB with its dependencies and their bytecode, and sent {arrived}")
    if megabytes >= LIMIT_MB:
        sys.exit(f"it must take under {LIMIT_MB} MB")
    if arrived != [{"user_text": "Hello.", "assistant_text": "Hi.", "logs": 1}]:
        sys.exit("its turn and log record did not arrive")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        check(Path(temporary), sys.argv[1] if sys.argv[1:] else None)
