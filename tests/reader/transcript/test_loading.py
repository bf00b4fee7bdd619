import base64
import json

import pytest

from tests.reader.transcript.test_transcripts import only, request, result
from tests.support.otlp import Trace, assistant, said, turn, user
from turnscope_reader.exports import ExportFormat, export_conversation
from turnscope_reader.exports.lines import load_lines
from turnscope_reader.ids import find
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.listing import list_turns
from turnscope_reader.terminal import glyphs
from turnscope_reader.transcript import entries, load
from turnscope_reader.transcript.context import load_context
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.load import load_transcript, load_transcripts, load_whole
from turnscope_reader.transcript.returned_media import split_media


def ids_in(reader):
    return reader.sql("SELECT conversation_id FROM conversations")[0].to_pylist()


def steps_of(transcript):
    """Instructions and hints are repeated at the start of a window, and a fork's mark may move to its first turn."""
    return [e for e in transcript.entries if not isinstance(e, entries.Instructions | entries.Hint | entries.Fork)]


def test_a_window_holds_its_share_of_the_whole_transcript(samples):
    for whole in load_transcripts(samples, ids_in(samples)):
        if whole.conversation.agent_name in ("janitor", "forgetful"):
            parts = [load_transcript(samples, whole.conversation.conversation_id, Window(t)) for t in whole.turns]
            assert [entry for part in parts for entry in steps_of(part)] == steps_of(whole)
            assert [(part.earlier, part.later) for part in parts] == list(enumerate(range(len(parts))[::-1]))


def test_a_window_compares_a_call_with_its_agents_own_however_far_back(db):
    history = [user("one"), assistant("1")]
    for at, (agent, given) in enumerate([("a", []), ("b", history), ("b", [*history, user("q"), assistant("r")])]):
        db.send(chat(f"t{at}", at, agent, [*given, user("q" if given else "one")], "r" if given else "1"))
    db.send(chat("t3", 3, "a", [*history, user("q")], "r"))
    last = load_transcript(db.reader, "c", Window(-1))
    assert [each.turn_index for each in last.turns] == [4] and not only(entries.HistoryChange, last)


def test_a_long_conversation_is_shown_a_window_at_a_time(samples, monkeypatch):
    [[tutor]] = samples.sql("SELECT conversation_id FROM conversations WHERE agent_name = 'tutor'").to_pydict().values()
    whole = list(load_lines(samples, tutor, None, is_whole=True))
    monkeypatch.setattr("turnscope_reader.exports.lines._TURNS_AT_ONCE", 2)
    assert list(load_lines(samples, tutor, None, is_whole=True)) == whole


def chat(label, at, agent, given, answer, conversation="c"):
    """A turn with no call id. Its spans have the same ids in every trace."""
    trace = Trace(label)
    trace.agent(agent, at=(at, at + 0.9), conversation=conversation)
    trace.chat("chat", agent, (at + 0.1, at + 0.8), given, assistant(answer))
    return trace.spans


def test_turns_with_one_span_id_in_different_traces_stay_apart(db):
    first = [user("one"), assistant("1")]
    db.send(chat("x", 0, "a", first[:1], "1") + chat("f", 1, "a", [*first, user("other")], "o", "fork"))
    db.send(chat("y", 2, "a", [*first, user("two")], "2") + chat("z", 3, "a", [user("three")], "3"))
    transcript = load_transcript(db.reader, "c")
    texts = [(each.turn.turn_index, each.text) for each in only(entries.Said, transcript)]
    assert texts == [(1, "one"), (1, "1"), (2, "two"), (2, "2"), (3, "three"), (3, "3")]
    assert len({entry.key for entry in transcript.entries}) == len(transcript.entries)
    assert [mark.turn.turn_index for mark in only(entries.HistoryChange, transcript)] == [3]
    assert [fork.turn.turn_index for fork in only(entries.Fork, transcript)] == [1]
    contexts = [load_context(db.reader, transcript.call_pair(call)) for call in transcript.llm_calls]
    assert [context.messages[-1].text for context in contexts] == ["one", "two", "three"]

    second = load_transcript(db.reader, "c", Window.at(find(db.reader, transcript.turns[1].trace_id)))
    assert [each.text for each in only(entries.Said, second)] == ["two", "2"]
    chat_line = json.loads(export_conversation(db.reader, "fork", ExportFormat.OPENAI).content)
    assert [message["content"] for message in chat_line["messages"]] == ["one", "1", "other", "o"]
    assert b"three" not in export_conversation(db.reader, "fork", ExportFormat.OTLP).content


def trimmed_turns(reader):
    """Those with the mark, which must be those that the filter finds."""
    marked = {
        (mark.turn.conversation_id, mark.turn.turn_index)
        for transcript in load_transcripts(reader, ids_in(reader))
        for mark in only(entries.HistoryChange, transcript)
    }
    assert marked == {(row.conversation_id, row.turn_index) for row in list_turns(reader, parse_filter("is:trimmed"))}
    return marked


def test_the_filter_finds_the_samples_turns_that_have_the_mark(samples):
    assert len(trimmed_turns(samples)) == 4


def test_only_what_a_model_was_given_can_be_trimmed(db):
    first, asked = [user("one"), assistant("1")], assistant(request("a"), request("b"), request("c"))
    histories = {
        "whole": [*first, user("two")],
        "prompt dropped": [first[1], user("two")],
        "reply dropped, though it grew": [first[0], user("two"), user("three"), user("four")],
    }
    for name, history in histories.items():
        trace = Trace(name)
        trace.agent("agent", conversation=name)
        trace.chat("first", "agent", (1, 2), first[:1], first[1])
        trace.tool("audit", "agent", (3, 4), {}, "a result that the model is never given")
        trace.chat("second", "agent", (5, 6), history, asked)
        trace.chat("third", "agent", (7, 8), [*history, asked, *(result(each, "ok") for each in "abc")], first[1])
        db.send(trace.spans)
    assert trimmed_turns(db.reader) == {(name, 1) for name in histories if name != "whole"}


@pytest.fixture
def large(db):
    prompt, page, image = "long " * 30_000, "page " * 50_000, base64.b64encode(bytes(300_000)).decode()
    asked = [said("user", prompt, {"type": "blob", "mime_type": "image/png", "content": image})]
    reply = assistant(request("1", text=prompt))
    trace = Trace()
    trace.agent("agent", conversation="c")
    trace.chat("first", "agent", (1, 2), asked, reply)
    trace.tool("look", "agent", (3, 4), {"text": prompt}, page, {"gen_ai.tool.call.id": "1"})
    trace.chat("second", "agent", (5, 6), [*asked, reply, result("1", page)], assistant(page))
    db.send(trace.spans)
    return db.reader


def test_large_values_are_previews_until_they_are_opened(large):
    whole, previews = load_transcript(large, "c"), load_transcript(large, "c", whole_spans=())
    assert [entry.key for entry in previews.entries] == [entry.key for entry in whole.entries]
    assert max(len(entry.text) for entry in previews.entries) < 20_000
    assert sum(entry.omitted_bytes > 100_000 for entry in previews.entries) == 4
    assert [load_whole(large, entry).text for entry in previews.entries] == [entry.text for entry in whole.entries]
    [image], [preview] = only(entries.Media, whole), only(entries.Media, previews)
    assert glyphs.media(preview.part) == glyphs.media(image.part)
    assert load_whole(large, preview).part == image.part

    shown = "\n".join(line.plain for line in load_lines(large, "c", None, is_whole=False))
    assert shown.count("long") > 30_000 and 50_000 < shown.count("page") < 51_000


def test_an_annotation_takes_its_place_in_every_export(db, monkeypatch):
    def annotate(reader, turns):
        for rows in turns:
            call = rows.steps[-1]
            yield entries.Annotation(turn=rows.turn, title="Of the turn", remark="good")
            yield entries.Annotation(turn=rows.turn, title="Before", span=(call.trace_id, call.span_id), precedes=True)

    monkeypatch.setattr(load, "ANNOTATORS", [annotate])
    db.send(turn("a", 0, [], "hi", "ho", "c"))
    names = [getattr(entry, "title", type(entry).__name__) for entry in load_transcript(db.reader, "c").entries]
    assert names == ["TurnStart", "Said", "Before", "ModelCall", "Said", "Of the turn"]
    for format in (ExportFormat.MARKDOWN, ExportFormat.JSON):
        assert b"Of the turn" in export_conversation(db.reader, "c", format).content


def picture(size, opening=b"\x89PNG\r\n\x1a\n"):
    return base64.b64encode(opening + bytes(size)).decode()


@pytest.mark.parametrize("size", [100, 300_000])
@pytest.mark.parametrize(
    "wrapped",
    [
        lambda data: [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}],
        lambda data: json.dumps({"content": [{"type": "image", "mimeType": "image/png", "data": data}]}),
        lambda data: [{"type": "input_image", "image_url": f"data:image/png;base64,{data}"}],
        lambda data: data,
    ],
)
def test_a_picture_in_a_tools_result_is_an_attachment(db, wrapped, size):
    trace, given = Trace(), [user("Look"), assistant(request("1")), result("1", wrapped(picture(size)))]
    trace.agent("agent", conversation="c")
    trace.chat("first", "agent", (1, 2), given[:1], given[1])
    trace.chat("second", "agent", (3, 4), given, assistant("Seen."))
    db.send(trace.spans)
    previews = load_transcript(db.reader, "c", whole_spans=())
    [use], [media] = only(entries.ToolUse, previews), only(entries.Media, previews)
    assert "<image/png " in use.text and len(load_whole(db.reader, use).text) < 150
    assert load_whole(db.reader, media).part.content == picture(size)
    assert (
        f'src="data:image/png;base64,{picture(size)}"'.encode()
        in export_conversation(db.reader, "c", ExportFormat.HTML).content
    )


def test_results_with_different_pictures_still_differ():
    assert split_media([picture(100)])[0] != split_media([picture(103)])[0]


def test_a_picture_within_source_code_stays_there():
    for source in (f'<img src="data:image/png;base64,{picture(100)}">', {"css": f"url({picture(100)})"}):
        assert split_media(source) == (source, [])
