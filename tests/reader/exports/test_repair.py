from hypothesis import given
from hypothesis import strategies as st

from turnscope_reader.exports.dialogue import Utterance
from turnscope_reader.exports.repair import repaired
from turnscope_schemas.parts import TextPart, ToolCallPart, ToolResultPart

IDS = st.sampled_from([None, "a", "b"])
NAMES = st.sampled_from([None, "read", "write"])
TEXTS = st.builds(TextPart, content=st.sampled_from("xyz"))
CALLS = st.builds(ToolCallPart, id=IDS, name=NAMES)
RESULTS = st.builds(ToolResultPart, id=IDS, name=NAMES)
UTTERANCES = st.builds(Utterance, st.just("assistant"), st.lists(TEXTS | CALLS, max_size=3)) | st.builds(
    Utterance, st.just("user"), st.lists(TEXTS | RESULTS, min_size=1, max_size=3)
)


def parts_of(utterances, kind):
    return [part for utterance in utterances for part in utterance.parts if isinstance(part, kind)]


@given(st.lists(UTTERANCES, max_size=8))
def test_any_history_is_made_valid_and_keeps_its_words_and_calls(history):
    mended = repaired(history, notes := [])
    waiting = []
    for utterance in mended:
        if utterance.role == "tool":
            waiting.remove((utterance.parts[0].id, utterance.parts[0].name))
        else:
            assert not waiting
            waiting = [(call.id, call.name) for call in parts_of([utterance], ToolCallPart)]
            assert all(map(all, waiting))
    assert not waiting
    assert parts_of(mended, TextPart) == parts_of(history, TextPart)
    calls, results = (len(parts_of(history, kind)) for kind in (ToolCallPart, ToolResultPart))
    dropped = sum("dropped" in note for note in notes)
    assert len(parts_of(mended, ToolCallPart)) == calls == results - dropped + (len(notes) - dropped)
    repaired(mended, later_notes := [])
    assert not later_notes
