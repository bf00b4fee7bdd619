import logging

import pytest
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation

import turnscope
from tests.support.database import Reading
from turnscope_collector.store.maintenance import deleting

SCORES = "SELECT turn_id, name, value, label, passed, comment FROM scores ORDER BY scored_at"


@pytest.fixture
def stored(receiver):
    turnscope.configure(endpoint=receiver.endpoints.http_url)
    return Reading(receiver.reader)


def test_feedback_finds_the_turn_that_is_running_or_the_one_that_it_names(stored):
    with turnscope.Conversation(conversation_id="c") as conversation:
        with conversation.start_turn(user_message="Hello.") as first, first.start_tool(name="rate"):
            turnscope.log_feedback(False, comment="Rude \ud83d")
        with conversation.start_turn(user_message="Again.") as second:
            turnscope.log_feedback(0, name="stars", turn_id=first.turn_id)
    turnscope.log_feedback("helpful", turn_id=second.turn_id)
    assert turnscope.flush()
    assert stored.tuples(SCORES) == [
        (first.turn_id, "feedback", 0, "fail", False, "Rude ?"),
        (first.turn_id, "stars", 0, None, None, None),
        (second.turn_id, "feedback", None, "helpful", None, None),
    ]
    deleting.delete(stored.reader.store, "c")
    assert stored.value("SELECT count(*) FROM logs") == 0


def test_feedback_works_in_a_frameworks_turn(stored):
    agent = Agent("test", capabilities=[Instrumentation()])
    agent.tool_plain(lambda: turnscope.log_feedback(True), name="rate")
    run_id = agent.run_sync("Hello.").run_id
    turnscope.log_feedback(4.5, name="stars", turn_id=run_id)
    assert turnscope.flush()
    assert [row[:3] for row in stored.tuples(SCORES)] == [(run_id, "feedback", 1), (run_id, "stars", 4.5)]


def test_a_conversation_without_content_sends_no_comment(stored):
    with turnscope.Conversation(include_content=False) as conversation, conversation.start_turn():
        turnscope.log_feedback(True, comment="Private.")
    assert turnscope.flush()
    assert stored.tuples("SELECT passed, comment FROM scores") == [(True, None)]


def test_feedback_with_no_turn_is_kept_with_a_warning(stored, caplog):
    with caplog.at_level(logging.WARNING, "turnscope"):
        turnscope.log_feedback(True)
    assert "Give it a turn_id" in caplog.text
    assert turnscope.flush()
    assert stored.column("SELECT turn_id FROM scores") == [None]
