from tests.support.otlp import spans_request, turn
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.privacy.last_used import missing_options_warning, remember
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings


def test_only_an_option_that_is_left_out_gets_a_warning_and_no_pattern_is_stored(db):
    assert missing_options_warning(db.store, Privacy()) is None
    remember(db.store, Privacy(["hunter2", "other"], redact_secrets=True))
    assert "hunter2" not in repr(db.rows("FROM meta.settings"))
    assert missing_options_warning(db.store, Privacy(["other", "hunter2", "more"], True, True)) is None
    assert "with a --redact pattern." in missing_options_warning(db.store, Privacy(["other", "changed"], True))
    assert "with --redact-secrets and 2 --redact patterns." in missing_options_warning(db.store, Privacy())


def test_the_warning_reaches_import_status_and_every_reader(tmp_path, run):
    path, file = tmp_path / "a.duckdb", tmp_path / "turn.pb"
    file.write_bytes(spans_request(turn("t", 0, [], "Hi", "Hello")))
    with receiving(Settings(path, http_port=0, grpc_port=0, privacy=Privacy(no_content=True))) as receiver:
        assert receiver.endpoints.warnings == ()
    assert "last ran with --no-content" in run("import", file, "--db", path)[1]
    with receiving(Settings(path, http_port=0, grpc_port=0)) as receiver:
        [warning] = receiver.endpoints.warnings
        assert "--no-content" in warning
        assert PathReader(path).endpoints().warnings == (warning,)
        assert warning in run("status", "--db", path)[1]
