"""Embeddings and retrievals are steps of a turn, and no turn by themselves."""

import json

import pytest

from tests.support.assembling import batch_of, outline, turns_of
from tests.support.otlp import Trace, assistant, user
from turnscope_reader.exports.outline import outline as passages
from turnscope_reader.transcript.load import load_transcript

DOCUMENTS = [{"id": "timetable.md", "score": 0.9, "content": "The first ferry sails at nine."}]


def search(trace, parent, documents=DOCUMENTS):
    found = {"gen_ai.retrieval.query.text": "ferry times", "gen_ai.retrieval.documents": json.dumps(documents)}
    trace.span("search", parent, (1, 3), {"gen_ai.operation.name": "retrieval", **found})
    embedded = {"gen_ai.request.model": "ours", "gen_ai.usage.input_tokens": 900, "gen_ai.usage.cost": 0.25}
    trace.span("embed", "search", (1, 2), {"gen_ai.operation.name": "embeddings", **embedded})
    trace.span("client", "embed", (1, 2), {"gen_ai.operation.name": "embeddings", **embedded})


def answer(trace, parent):
    trace.chat("chat", parent, (4, 5), [user("When?")], assistant("At nine."), (10, 5), {"gen_ai.usage.cost": 0.5})


def test_a_retrieval_is_in_the_transcript_and_an_embedding_in_the_cost_alone(db):
    trace = Trace()
    trace.agent("agent", conversation="c")
    search(trace, "agent")
    answer(trace, "agent")
    db.send(trace.spans)
    assert db.tuples("SELECT llm_call_count, input_tokens, cost_usd FROM turns") == [(1, 10, 0.75)]
    assert db.tuples("SELECT kind, query, document_count, input_tokens FROM retrievals ORDER BY step_index") == [
        ("retrieval", "ferry times", 1, None),
        ("embedding", None, None, 900),
    ]
    shown = list(passages(load_transcript(db.reader, "c")))
    assert [passage.label for passage in shown] == ["Turn 1", "User", "✓ retrieval", "✓ embedding", "Assistant"]
    assert shown[2].bodies[1] == "→ 1. timetable.md · score 0.9  The first ferry sails at nine."


@pytest.mark.parametrize("is_answered", [False, True])
def test_a_retrieval_with_no_agent_above_it_goes_with_the_next_call(is_answered):
    trace = Trace()
    trace.span("request", at=(0, 9))
    search(trace, "request")
    if is_answered:
        answer(trace, "request")
    turns = [(outline(turn), turn.user_text) for turn in turns_of(batch_of(app=trace.spans))]
    assert turns == [("retrieval embedding1 llm", "When?")] * is_answered
