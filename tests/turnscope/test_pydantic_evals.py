"""The real pydantic-evals, in a process of its own, sending to a real receiver after `configure()` alone."""

import os
import subprocess
import sys

import pytest

from tests.support.database import Reading
from tests.support.recordings import ROOT
from turnscope_reader.experiments.comparison import compare
from turnscope_reader.experiments.wording import verdict

PROGRAM = ROOT / "sample_traces" / "recorder" / "agents" / "with_pydantic_evals.py"
WITH_LOGFIRE = ROOT / ".venv" / "evals" / "bin" / "python"


def run(python, receiver, **variables):
    variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver.endpoints.http_url
    variables["PYTHONPATH"] = os.pathsep.join(str(ROOT / package) for package in ("schemas", "exporter"))
    result = subprocess.run([python, PROGRAM], env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return Reading(receiver.reader)


def assert_chats_are_scored(db):
    judged = """
        SELECT s.conversation_id, turn_index, passed, judge_turn_id IS NOT NULL
        FROM scores s JOIN turns USING (turn_id)
        WHERE name = 'follows_policy' AND s.experiment_id IS NULL ORDER BY ALL"""
    assert db.tuples(judged) == [
        *[("shop-ines", 1, True, True), ("shop-ines", 2, False, True), ("shop-ines", 3, True, True)],
        *[("shop-marek", 1, False, True), ("shop-marek", 2, True, True)],
    ]
    assert db.value("SELECT llm_call_count FROM conversations WHERE conversation_id = 'shop-ines'") == 6


@pytest.mark.slow
@pytest.mark.skipif(not WITH_LOGFIRE.exists(), reason="`make test` installs Logfire, in an environment of its own")
def test_with_logfire_installed_experiments_arrive_and_compare(receiver):
    db = run(WITH_LOGFIRE, receiver, REPEAT="2")
    listed = db.tuples("SELECT name, dataset, case_count, passed_count FROM experiments ORDER BY started_at")
    assert listed == [("friendly-prompt", "shop-questions", 12, 6), ("brief-prompt", "shop-questions", 12, 8)]
    worst = compare(db.reader, "friendly-prompt", "brief-prompt").cases[0]
    assert (worst.name, worst.change, verdict(worst.after).plain) == ("worn-helmet", "regressed", "✗ 0 of 2")
    assert_chats_are_scored(db)


@pytest.mark.slow
def test_without_logfire_chats_are_scored_and_a_judge_says_what_is_missing(receiver):
    db = run(sys.executable, receiver)
    assert_chats_are_scored(db)
    assert db.value("SELECT count(*) FROM turns WHERE hints::VARCHAR LIKE '%pip install logfire%'") == 10
