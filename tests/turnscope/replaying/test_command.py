import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.database import Reading
from tests.support.recordings import ROOT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The example's folder is the current one, and what is imported from it is forgotten afterwards."""
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "replay", tmp_path / "shop"))
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path / "shop"
    sys.modules.pop("app", None)


@pytest.mark.slow
def test_the_example_goes_from_a_bad_answer_to_a_test(folder, receiver, command, monkeypatch):
    monkeypatch.setenv("TURNSCOPE_DB", str(receiver.store.path))
    environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.endpoints.http_url}
    subprocess.run([sys.executable, "app.py"], check=True, env=environment)
    page = (ROOT / "docs" / "replay.md").read_text(encoding="utf-8")
    mark, replay, export = (shlex.split(line) for line in re.findall(r"^turnscope (.*)", page, re.MULTILINE))
    assert command(*mark).code == 0
    assert "1 failing" in command(*replay).out

    source = folder / "app.py"
    source.write_text(source.read_text().replace("14 days", "30 days"))
    del sys.modules["app"]
    code, out, err = command(*replay)
    assert code == 0 and "Replaying 1 turn" in err and "warehouse" not in err
    assert re.search(r"was .*too late.*\n.*now .*you can return it", out) and "1 improved" in out
    assert "1 improved" in command("compare", "fix").out
    code, out, _ = command("replay", "lamp", "--agent", "app.py:agent", "--model", "recorded", "-o", "report.html")
    assert "<title>recording → " in Path("report.html").read_text(encoding="utf-8")
    assert code == 4 and "+ You help a shop's customers. Returns are accepted for 30 days." in out
    assert Reading(receiver.reader).value("SELECT turn_count FROM conversations WHERE conversation_id = 'lamp'") == 2

    assert command(*export).code == 0
    tests = {}
    exec((folder / "test_app.py").read_text(), tests)
    tests["test_the_lamp_can_be_returned"]()
    with tests["agent"].override(instructions="14 days"), pytest.raises(AssertionError, match="check expected"):
        tests["test_the_lamp_can_be_returned"]()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--agent", "app"], "not of the form MODULE:NAME"),
        (["--agent", "missing:agent"], "cannot import missing: ModuleNotFoundError"),
        (["--agent", "app:nothing"], "the module app has no nothing"),
        (["--agent", "app:INSTRUCTIONS"], "an object of type str is no agent"),
        (["--agent", "app:lookup_order"], "a function must take (prompt, history)"),
        (["--agent", "app:agent", "--check", "app:INSTRUCTIONS"], "str is no check"),
        (["--agent", "app:agent", "--ignore", "("], "is no regular expression"),
    ],
)
def test_a_mistake_gets_one_line(folder, command, arguments, cause):
    code, out, err = command("replay", "marked:bad", *arguments)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert cause in err
