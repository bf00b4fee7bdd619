from turnscope.cli import bugs, maintenance


def test_a_bug_in_a_command_is_one_line_that_names_the_log(command, tmp_path, monkeypatch):
    monkeypatch.setattr(bugs, "user_log_path", lambda *_, **__: tmp_path / "logs")
    monkeypatch.setattr(maintenance, "Target", lambda *_: {}["private" + "-text"])
    log = tmp_path / "logs" / "turnscope.log"
    outcome = command("status")
    assert outcome.code == 1
    assert outcome.err == f"turnscope: stopped on a bug: KeyError: 'private-text' (see {log})\n"
    assert "in status" in log.read_text()
    assert "private-text" not in log.read_text()
