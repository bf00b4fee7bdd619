"""Scores find their turns, and judges stand apart. `tests/cases/scores/` has each producer's own form."""

import random
from contextlib import closing

import pytest

from tests.support.database import Database
from tests.support.otlp import Trace, assistant, span_id, trace_id, turn, user
from tests.support.scores import RESULT, add_recorded, add_result, recorded_batches, result, untraced
from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.records import Batch
from turnscope_collector.store.maintenance.deleting import delete
from turnscope_reader.exports.otlp import otlp_lines

FORMS = ("evals-online", "evaluation-events", "logfire-feedback")


def two_turns():
    trace = Trace("shared")
    trace.span("root", at=(0, 30))
    for name, at in (("first", 0), ("second", 10)):
        trace.span(f"{name} request", "root", (at, at + 9))
        trace.agent(name, f"{name} request", (at, at + 5), conversation=name, call=name)
        trace.chat(f"{name} chat", name, (at, at + 4), [user("hello")], assistant(name))
    return trace


def linked_carrier(target, name, trace=None):
    span = (trace or Trace(name)).span(name, at=(40, 41))
    span.links.add(trace_id=trace_id("shared"), span_id=span_id(target))
    add_result(span, name, 1)
    return span


def test_the_order_of_arrival_changes_nothing(db, tmp_path):
    add_recorded(db, *FORMS)
    whole = Batch.joined(batch for name in FORMS for batch in recorded_batches(name))
    random.Random(1).shuffle(whole.spans)
    with closing(Database(tmp_path / "scrambled.duckdb")) as scrambled:
        for piece in (Batch(logs=whole.logs), *[Batch(spans=whole.spans[start::3]) for start in range(3)]):
            scrambled.store.add(piece)
            assert scrambled.value("SELECT count(*) FROM scores") >= 19
        for view in ("scores", "turns"):
            assert scrambled.rows(f"FROM {view} ORDER BY ALL") == db.rows(f"FROM {view} ORDER BY ALL")


def test_a_link_finds_its_own_turn_in_a_trace_that_has_several(db):
    targets = {"above": "first request", "inside": "second chat", "unknown": "never sent"}
    db.send([*two_turns().spans, *[linked_carrier(target, name) for name, target in targets.items()]])
    found = db.tuples("SELECT name, turn_id FROM scores ORDER BY name")
    assert found == [("above", "first"), ("inside", "second"), ("unknown", None)]


def test_a_score_that_names_its_turn_waits_for_it(db):
    db.send_logs([untraced(result("thumbs", True, **{"gen_ai.agent.call.id": "late"}))])
    assert db.tuples("SELECT turn_id, value, passed FROM scores") == [(None, 1, True)]
    db.send(turn("late", 0, [], "hello", "hi", conversation="c"))
    assert db.tuples("SELECT conversation_id, turn_id FROM scores") == [("c", "late")]


def test_a_result_of_any_type_is_kept(db):
    given = {"text": "0.5", "negative": -3, "word": "FAIL", "nan": float("nan"), "huge": "1e999", "list": [1]}
    db.send_logs([untraced(result(name, value)) for name, value in given.items()])
    found = {name: rest for name, *rest in db.tuples("SELECT name, value, label IS NOT NULL, passed FROM scores")}
    assert found == {
        "text": [0.5, False, None],
        "negative": [-3, False, None],
        "word": [None, True, False],
        **{name: [None, True, None] for name in ("nan", "huge", "list")},
    }


@pytest.mark.parametrize(("is_scored", "purposes"), [(True, [None, "evaluation"]), (False, [None])])
def test_a_run_that_starts_after_its_parent_ended_is_a_judge_only_if_that_was_scored(db, is_scored, purposes):
    trace = Trace()
    trace.agent("main", at=(0, 5), conversation="c", call="main")
    trace.agent("critic", "main", (6, 9), conversation="c", call="critic")
    trace.chat("chat", "critic", (6, 8), [user("grade it")], assistant('{"why": "Too \\"terse\\"."}'), (10, 5))
    db.send(trace.spans)
    explained = result("style", 0, **{"gen_ai.evaluation.explanation": 'Too "terse".'})
    db.send_logs([trace.log("main", 9, attributes=explained, event_name=RESULT)] * is_scored)
    assert db.column("SELECT purpose FROM turns ORDER BY started_at") == purposes
    assert db.column("SELECT judge_turn_id FROM scores") == ["critic"] * is_scored
    assert db.value("SELECT turn_count FROM conversations WHERE conversation_id = 'c'") == 1


def test_an_evaluator_that_raises_in_a_case_is_a_score_with_an_error(db):
    trace = Trace()
    trace.span("case", attributes={"turnscope.case.name": "a", "turnscope.experiment.name": "e"})
    trace.span("judge", "case", attributes={"gen_ai.operation.name": "evaluation"}, error="TimeoutError")
    db.send(trace.spans)
    assert db.tuples("SELECT name, case_name, error FROM scores") == [("judge", "a", "TimeoutError")]
    assert db.tuples("SELECT passed, turn_ids FROM experiment_cases") == [(None, [])]


def test_deleting_a_conversation_takes_its_judges_and_its_scores_from_anywhere(db):
    add_recorded(db, "evals-online", "evaluation-events")
    batch = Trace("batch")
    db.send([*two_turns().spans, linked_carrier("first", "gone", batch), linked_carrier("second", "kept", batch)])
    for conversation_id in ("support-1", "support-3", "first"):
        delete(db.store, conversation_id)
    assert db.tuples("SELECT name, turn_id FROM scores ORDER BY name") == [("kept", "second"), ("relevance", None)]
    assert db.column("SELECT turn_id FROM turns") == ["second"]
    assert db.value("SELECT count(*) FROM spans WHERE attributes::VARCHAR ILIKE '%order A-%'") == 0


def test_scores_from_other_traces_travel_with_an_export(db, tmp_path):
    add_recorded(db, "evaluation-events")
    query = "SELECT name, turn_id, value, label, comment FROM scores WHERE conversation_id = 'support-3' ORDER BY ALL"
    with closing(Database(tmp_path / "imported.duckdb")) as imported:
        imported.store.add(Batch.joined(map(decode_json, otlp_lines(db.reader, ["support-3"]))))
        assert imported.tuples(query) == db.tuples(query)
        assert imported.value("SELECT count(*) FROM scores") == 9
