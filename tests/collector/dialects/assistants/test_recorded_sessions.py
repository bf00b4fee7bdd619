import json
import random
from contextlib import closing

import pytest

from tests.support.assistants import SESSIONS, files_of, import_files, telemetry
from tests.support.database import Database
from tests.support.expected import assert_as_expected
from turnscope.client import Client
from turnscope_collector.decode.records import Batch
from turnscope_collector.importing.bundles import Bundle, store_bundle
from turnscope_collector.privacy.options import NO_PRIVACY, Privacy
from turnscope_collector.store.maintenance import rebuilding
from turnscope_reader.exports.otlp import otlp_lines

TURNS = (
    "SELECT conversation_id, turn_id, span_id, status, user_text, assistant_text, input_tokens FROM turns ORDER BY ALL"
)
COUNTS = """
    SELECT conversation_id, status, llm_call_count, tool_call_count, error_count, output_tokens
    FROM turns ORDER BY ALL"""


def filled(folder, *, sent=False, written=False, privacy=NO_PRIVACY):
    db = Database(folder / "sessions.duckdb")
    if written:
        import_files(db, files_of(*SESSIONS), privacy)
    if sent:
        db.store.add((privacy.scrub() or (lambda batch: batch))(telemetry(*SESSIONS)))
    return closing(db)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    with filled(tmp_path_factory.mktemp("sent"), sent=True) as db:
        yield db


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with filled(tmp_path_factory.mktemp("written"), written=True) as db:
        yield db


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with filled(tmp_path_factory.mktemp("both"), sent=True, written=True) as db:
        yield db


def read(name, file):
    return json.loads((SESSIONS[name] / file).read_text("utf-8"))


def joined_scripts(file, folder):
    conversations = [each for name in SESSIONS for each in read(name, file)["conversations"]]
    (folder / file).write_text(json.dumps({"span_count": None, "conversations": conversations}))
    return folder / file


def session_of(name):
    return read(name, "expected-files.json")["conversations"][0]["conversation_id"]


def test_telemetry_reads_as_the_scripts_say(sent, tmp_path):
    assert_as_expected(sent, joined_scripts("expected.json", tmp_path))
    assert sent.rows("FROM unread_traces") == []


def test_files_read_as_the_scripts_say(written, tmp_path):
    assert_as_expected(written, joined_scripts("expected-files.json", tmp_path))


def test_both_sources_count_each_billed_call_once(both, written):
    billed = [call for name in SESSIONS for call in read(name, "billed.json") if call.get("input_tokens")]
    columns = ("input_tokens", "output_tokens", "cache_read_tokens")
    found = both.tuples(f"SELECT {', '.join(columns)} FROM llm_calls WHERE input_tokens > 0 ORDER BY ALL")
    assert found == sorted(tuple(call[column] for column in columns) for call in billed)
    background = sorted(call["input_tokens"] for call in billed if call["purpose"] not in ("main", "subagent"))
    assert both.column("SELECT input_tokens FROM llm_calls WHERE purpose = 'background' ORDER BY 1") == background
    tools = "SELECT turn_id, span_id, tool_name, status, result FROM tool_calls ORDER BY ALL"
    assert both.rows(tools) == written.rows(tools)


def test_a_turn_keeps_its_ids_and_words_when_telemetry_joins_its_file(both, written):
    query = "SELECT turn_id, trace_id, span_id, user_text, assistant_text FROM turns WHERE purpose IS NULL ORDER BY ALL"
    assert both.rows(query) == written.rows(query)


def test_a_title_call_is_a_conversation_apart_with_no_prompt(sent):
    query = "SELECT first_user_text, last_assistant_text, input_tokens FROM conversations WHERE purpose = 'background'"
    assert sent.tuples(query) == [(None, None, 879)]


@pytest.mark.slow
def test_order_batching_and_rebuilding_change_nothing(both, db):
    whole, chance = telemetry(*SESSIONS), random.Random(1)
    chance.shuffle(whole.logs)
    chance.shuffle(whole.spans)
    for share in range(3):
        db.store.add(Batch(whole.spans[share::3], whole.logs[share::3]))
        import_files(db, files_of(*list(SESSIONS)[share::3]))
        db.store.catch_up()
    assert db.views() == both.views()
    rebuilding.start(db.store)
    assert db.views() == both.views()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["sent", "written"])
def test_no_content_keeps_the_turns_and_none_of_the_words(source, request, tmp_path):
    with filled(tmp_path, privacy=Privacy(no_content=True), **{source: True}) as db:
        assert db.rows(COUNTS) == request.getfixturevalue(source).rows(COUNTS)
        stored = repr(db.views())
    assert [word for word in ("cart", "linter", "price +", "/tmp/project", "Planning") if word in stored] == []


def test_an_export_of_sessions_imports_as_the_same_turns(both, db):
    ids = list(map(session_of, ("claude-code/defaults", "codex/subagent", "gemini-cli/failures")))
    store_bundle(db.store, Bundle(list(otlp_lines(both.reader, ids)), NO_PRIVACY))
    assert db.rows(TURNS) == [turn for turn in both.rows(TURNS) if turn["conversation_id"] in ids]


def test_context_is_kept_apart_from_the_prompt_and_names_the_project(written):
    session = session_of("gemini-cli/subagent")
    query = "SELECT role, text[:17] FROM messages WHERE conversation_id = ? AND position < 3 AND depth = 0 ORDER BY ALL"
    assert ("system", "<session_context>") in written.tuples(query, session)
    projects = "SELECT DISTINCT agent_name, project, branch FROM conversations ORDER BY ALL"
    assert written.tuples(projects) == [
        ("claude-code", "/tmp/project", "main"),
        ("codex", "/tmp/project", "main"),
        ("gemini-cli", "/tmp/project", None),
    ]


@pytest.mark.parametrize("name", ["claude-code/session-raw-bodies", "gemini-cli/failures"])
def test_a_call_has_its_context_where_the_request_was_sent(sent, name):
    query = "SELECT count(*) FROM contexts WHERE conversation_id = ? AND role = 'tool'"
    assert sent.value(query, session_of(name)) > 0


def test_files_alone_price_an_unlisted_model_as_claude_code_itself_does(sent, written):
    query = "SELECT input_tokens, cost_usd FROM llm_calls WHERE model = 'claude-opus-5-6' AND input_tokens > 0"
    stated, solved = dict(sent.tuples(query)), dict(written.tuples(query))
    assert len(solved) > 20
    assert solved == pytest.approx({tokens: stated[tokens] for tokens in solved})


@pytest.mark.slow
def test_marks_follow_their_turns_when_the_files_join_the_telemetry(db):
    names = ("gemini-cli/subagent", "codex/interactive-defaults", "claude-code/defaults")
    db.store.add(telemetry(*names))
    client = Client(db.reader)
    for name in names:
        client.mark(session_of(name), turn=1, note=name)
    import_files(db, files_of(*names))
    query = "SELECT comment, conversation_id, turn_index FROM scores LEFT JOIN turns USING (conversation_id, turn_id)"
    assert sorted(db.tuples(query)) == [(name, session_of(name), 1) for name in sorted(names)]
    client.mark(session_of(names[0]), turn=1, note="Later")
    client.mark(session_of(names[1]), turn=1, clear=True)
    assert db.column("SELECT comment FROM scores ORDER BY ALL") == ["Later", names[2]]


def test_spans_that_come_without_their_log_records_say_so_until_those_come(db):
    whole = telemetry("gemini-cli/subagent", "codex/fork")
    db.store.add(Batch(spans=whole.spans))
    hints = db.column("SELECT DISTINCT hint FROM unread_traces ORDER BY ALL")
    assert [hint.partition("'s turns are read from its log")[0] for hint in hints] == ["Codex", "Gemini CLI"]
    db.store.add(Batch(logs=whole.logs))
    assert db.rows("FROM unread_traces") == []
