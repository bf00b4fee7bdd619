import json
from collections import Counter
from contextlib import closing
from math import comb

import pytest
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from typer.testing import CliRunner

from tests.support.database import Database
from tests.support.otlp import turn
from tests.support.recordings import ROOT
from tests.support.scores import trial
from turnscope import replay_async
from turnscope.cli.main import app
from turnscope.mcp_server import mcp_server
from turnscope.recording.recording import recording
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.importing.decoding import decode_entry
from turnscope_collector.privacy.options import Privacy
from turnscope_reader.experiments.comparison import compare
from turnscope_reader.experiments.measures import sign_test
from turnscope_reader.experiments.wording import comparison_lines
from turnscope_schemas.errors import NotFoundError

PASS, FAIL = {"check": True}, {"check": False}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    spans = [
        *[trial("v1", "flaky", PASS, number) for number in (1, 2)],
        *[trial("v2", "flaky", scores, number, at=10) for number, scores in enumerate((PASS, FAIL), 1)],
        *[trial("v1", "crashes"), trial("v2", "crashes", at=10, error="KeyError: \x1b[2J")],
        *[trial("v1", "mended", FAIL), trial("v2", "mended", PASS, at=10)],
        *[trial("v1", "reworded"), trial("v2", "reworded", at=10, answer="another answer")],
        *[trial("v1", "dropped", FAIL), trial("v2", "new", FAIL, at=10)],
        *[trial("nightly", f"q{n}", {"check": at > 20, "grade": n + at}, at=at) for n in range(8) for at in (20, 30)],
        turn("recorded", 0, [], "hello", "hi"),
        trial("again", "hello", at=40, error="TimeoutError", replays="recorded"),
    ]
    with closing(Database(tmp_path_factory.mktemp("runs") / "runs.duckdb")) as db:
        db.send([span for some in spans for span in some])
        yield db


def text(comparison):
    return "\n".join(line.plain for line in comparison_lines(comparison))


def test_cases_are_paired_by_name_with_regressions_first(runs):
    comparison = compare(runs.reader, "v1", "V2")
    assert [(case.name, case.change) for case in comparison.cases] == [
        *[("crashes", "regressed"), ("flaky", "regressed"), ("mended", "improved"), ("reworded", "changed")],
        *[("new", "added"), ("dropped", "removed")],
    ]
    rate = comparison.measures[0]
    assert (rate.name, rate.before, rate.after) == ("Pass rate", pytest.approx(2 / 3), 0.5)
    assert [trial.trial for trial in comparison.cases[1].telling_trials] == [1, 2]
    written = text(comparison)
    assert all(words in written for words in ("1 of 2", "too small (4 cases)", "✗ raised"))
    assert "\x1b" not in written


def test_one_name_twice_is_its_last_two_runs_and_a_clear_change_is_not_doubted(runs):
    comparison = compare(runs.reader, "nightly", "nightly")
    assert (comparison.before.experiment_id, comparison.after.experiment_id) == ("nightly-at-20", "nightly-at-30")
    assert len(set(comparison.titles)) == 2
    assert comparison == compare(runs.reader, "nightly")
    assert [(each.name, each.after) for each in comparison.measures if each.is_significant] == [
        *[("Pass rate", 1), ("check", 1), ("grade", 33.5)]
    ]
    assert "too small" not in text(comparison)


def test_a_replay_alone_is_compared_with_what_it_replayed(runs):
    comparison = compare(runs.reader, "again")
    [case] = comparison.cases
    assert (comparison.titles, case.change) == (("recording", "again"), "regressed")
    assert (case.before[0].output, case.before[0].turn.turn_id) == ("hi", "recorded")


def test_an_unknown_name_lists_the_real_ones(runs):
    with pytest.raises(NotFoundError, match=r"(?s)no experiment v3.*nightly"):
        compare(runs.reader, "v1", "v3")


def test_the_sign_test_is_the_exact_binomial():
    for rose, fell in ((0, 0), (6, 0), (5, 0), (3, 9), (530, 470)):
        exact = 2 * sum(comb(rose + fell, k) for k in range(min(rose, fell) + 1)) / 2 ** (rose + fell)
        assert sign_test(rose, fell) == pytest.approx(min(1, exact))


@pytest.mark.parametrize(("names", "code"), [("v1 v2", 4), ("nightly", 0), ("v1", 3), ("v1 nightly", 3)])
def test_a_ci_job_fails_on_a_regression_or_with_nothing_to_compare(runs, monkeypatch, names, code):
    monkeypatch.setattr("turnscope.cli.options.reader_for", lambda *_: runs.reader)
    outcome = CliRunner().invoke(app, ["compare", *names.split(), "--fail-on-regression", "--format", "json"])
    assert outcome.exit_code == code
    assert ("regressed" in [case["change"] for case in json.loads(outcome.stdout)["cases"]]) == (code == 4)


def test_no_content_keeps_an_experiment_s_verdicts_and_none_of_its_words(db):
    files = sorted((ROOT / "tests/cases/scores/evals-offline").glob("*.pb"))
    whole, bare = (Batch.joined(decode_entry(file.read_bytes()) for file in files) for _ in range(2))
    db.store.add(Privacy(no_content=True).scrub()(bare))
    cases = [step.evaluation for step in map(read_step, whole.spans) if step.evaluation and step.evaluation.case]
    scores = [(each.case.name, score) for each in cases for score in each.scores]
    found = db.tuples("SELECT case_name, name, value, label FROM scores WHERE error IS NULL")
    assert Counter(found) == Counter((case, score.name, score.value, score.label) for case, score in scores)
    assert db.tuples("SELECT count(*), sum(case_count) FROM experiments") == [(2, len(cases))]
    words = [score.comment for _, score in scores] + [each.case.input for each in cases]
    stored = repr(db.views())
    assert [each for each in filter(None, words) if each in stored] == []


async def test_findings_reach_a_comparison_mcp_and_a_test_s_recording():
    cut = ModelResponse([TextPart("It is")], finish_reason="length")
    with recording() as recorded:
        await Agent(FunctionModel(lambda *_: ModelResponse([TextPart("It is late.")]))).run("Time?")
        assert recorded.findings() == []
        replay = await replay_async(Agent(FunctionModel(lambda *_: cut), name="clock"), recorded)
        assert [finding.kind for finding in recorded.findings()] == ["truncated"]
        assert "cut by the token limit" in recorded.transcript()
        measures = {each.name: each for each in compare(recorded._reader, replay.name).measures}
        assert (measures["Finding: truncated"].before, measures["Finding: truncated"].after) == (0, 1)
        listed = await mcp_server(recorded._reader).call_tool("list_findings", {})
        assert "the token limit cut clock's reply" in listed.content[0].text
