from contextlib import closing

import pytest

from tests.support.assistants import files_of, import_files
from tests.support.database import Database
from tests.viewer.driver import viewing
from turnscope_reader.exports.markdown import as_markdown
from turnscope_reader.queries.completion import completions
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.insights import insights
from turnscope_reader.queries.listing import list_conversations
from turnscope_reader.queries.lookups import vocabulary
from turnscope_reader.transcript.code import Command, FileRead, Script, code_of
from turnscope_reader.transcript.load import load_transcript
from turnscope_reader.transcript.timeline import load_timeline

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Add File: /p/b.py\n+z\n*** End Patch\n"
CHANGES = {"/p/a.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-x\n+y\n"}, "b.py": {"content": "z"}}


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("code") / "code.duckdb")) as db:
        import_files(db, files_of("claude-code/defaults", "codex/interactive-defaults", "gemini-cli/no-prompts"))
        import_files(db, files_of("gemini-cli/failures", "claude-code/compaction"))
        yield db


def edited_by(db, agent):
    query = "SELECT conversation_id FROM tool_calls WHERE agent_name = ? AND tool_name IN ('Edit', 'replace')"
    return load_transcript(db.reader, db.value(query, agent))


@pytest.mark.parametrize(
    ("name", "arguments", "result", "error"),
    [
        ("Bash", {"command": "make"}, "Exit code 2\nno rule", "exit code 2"),
        ("exec_command", {"cmd": "make"}, "Chunk ID: 1\nProcess exited with code 2\nOutput:\nno rule\n", "exit code 2"),
        ("shell", {"command": ["bash", "-lc", "make"]}, "no rule", "exit code 2"),
        (
            "run_shell_command",
            {"command": "make"},
            "Output: no rule\nExit Code: 2\nProcess Group PGID: 1",
            "exit code 2",
        ),
    ],
)
def test_a_command_is_the_same_whichever_assistant_ran_it(name, arguments, result, error):
    assert code_of(name, arguments, result, error, None) == Command("make", "no rule", 2)


def test_a_command_that_is_still_running_has_no_exit_code():
    result = "Wall time: 10 seconds\nProcess running with session ID 1\nOutput:\nbuilding"
    assert code_of("exec_command", {"cmd": "make"}, result, None, None) == Command("make", "building", None)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("Edit", {"file_path": "/p/a.py", "old_string": "w\nx", "new_string": "w\ny"}, {"a.py": [" w", "-x", "+y"]}),
        ("Write", {"file_path": "/other/b.py", "content": "z\n"}, {"/other/b.py": ["+z"]}),
        ("apply_patch", PATCH, {"a.py": ["-x", "+y"], "b.py": ["+z"]}),
        ("apply_patch", {"changes": CHANGES}, {"a.py": ["@@ -1 +1 @@", "-x", "+y"], "b.py": ["+z"]}),
    ],
)
def test_an_edit_is_a_diff_of_each_file(name, arguments, expected):
    edit = code_of(name, arguments, "done", None, "/p")
    assert {file.path: list(map(str, file.lines)) for file in edit.files} == expected


def test_a_script_loses_its_heading():
    assert code_of("exec", "text(1)", "Script completed\nWall time 1 s\nOutput:\n\n1", None, None) == Script(
        "text(1)", "1"
    )


def test_a_read_loses_its_line_numbers_and_keeps_its_place():
    assert code_of("Read", {"file_path": "a.py"}, "  9\tx\n 10\t\ty", None, None) == FileRead("a.py", "x\n\ty", 9)


@pytest.mark.parametrize("arguments", [None, "text", [], {"command": None}, {"file_path": 1, "edits": [1]}])
def test_a_tool_that_only_shares_a_name_is_not_code(arguments):
    assert [code_of(name, arguments, "r", None, None) for name in ("Bash", "Read", "Edit", "apply_patch")] == [None] * 4


def test_markdown_has_code_blocks_and_folds_the_context(sessions):
    page = as_markdown(edited_by(sessions, "gemini-cli"))
    assert "```console\n$ python3 check.py\ntotal is 7\n```" in page
    assert "```diff\n-    return price + count\n+    return price * count\n```" in page
    assert "<details><summary>Context" in page


def test_a_turn_with_no_spans_has_a_timeline(sessions):
    transcript = edited_by(sessions, "claude-code")
    timeline = load_timeline(sessions.reader, transcript, transcript.entries[0].turn)
    assert [(span.depth, span.name) for span in timeline.spans[:3]] == [
        (0, "claude-code"),
        (1, "claude-opus-5-6"),
        (1, "Read"),
    ]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("edited:cart.py", 3),
        ("edited:*.PY", 3),
        ("edited:art.py", 0),
        ("-edited:*", 2),
        ("project:project", 5),
        ("project:/tmp/project", 5),
        ("project:tmp", 0),
        ("branch:main", 3),
    ],
)
def test_filters_by_file_project_and_branch(sessions, text, count):
    assert len(list_conversations(sessions.reader, parse_filter(text))) == count


def test_the_search_box_offers_files_and_projects(sessions):
    known = vocabulary(sessions.reader)
    assert [completions(text, known)[1] for text in ("edited:c", "project:")] == [
        ["edited:cart.py"],
        ["project:project"],
    ]


def test_insights_give_the_cost_of_each_project(sessions):
    [project] = insights(sessions.reader, parse_filter("")).labels["project"]
    assert project.name == "/tmp/project"
    assert project.cost_usd == pytest.approx(sessions.value("SELECT sum(cost_usd) FROM turns"))


@pytest.mark.slow
async def test_the_viewer_draws_commands_and_coloured_diffs(sessions):
    async with viewing(sessions.reader, (100, 45)) as viewer:
        await viewer.press("/", *"edited:cart.py agent:claude-code", "enter", "enter")
        assert "$ python3 check.py" in viewer.text
        assert "Edit cart.py  +1 -1" in viewer.text
        assert viewer.style_of("-    return").color != viewer.style_of("+    return").color
        assert "Today's date" not in viewer.text
