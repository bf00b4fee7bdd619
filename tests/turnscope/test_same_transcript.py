"""The viewer, `show`, Markdown, HTML and MCP carry the same entries, in the same order."""

import re

import pytest
from mcp import Client

from tests.support.pages import Parsed
from tests.viewer.driver import SMALL, viewing
from turnscope.mcp_server import mcp_server
from turnscope_reader.ids import Location
from turnscope_reader.transcript import entries
from turnscope_reader.transcript.load import load_transcripts
from turnscope_viewer.messages import OpenConversation
from turnscope_viewer.widgets.transcript_view import TranscriptView

_COUNTED = ("historytrimmed", "forkedfrom", "forkedinto", "systeminstructions", "theturnfailed")


def letters(text):
    """Each reader wraps and decorates in its own way."""
    return re.sub(r"[\W_]", "", text).lower()


def sign_of(entry):
    """What any reader must show of an entry. A successful LLM call is shown by its reply."""
    match entry:
        case entries.TurnStart():
            return f"turn {entry.turn.turn_index}"
        case entries.ToolUse():
            return entry.name
        case entries.SubAgent():
            return f"{entry.run.agent_name} sub-agent"
        case entries.Annotation():
            return f"{entry.title} {entry.remark}"
        case entries.Fork():
            return "forked from" if entry.direction == "from" else "forked into"
        case entries.Media():
            return entry.part.mime_type or entry.text[:30]
    return entry.text[:30]


async def in_viewer(viewer, conversation_id):
    viewer.app.screen.post_message(OpenConversation(Location(conversation_id)))
    await viewer.settle()
    view = viewer.app.screen.query_one(TranscriptView)
    held = view._transcript.entries
    for entry in held:
        if entry.inside:
            view.go_to(entry)
    text = "".join(part.text for index in range(len(held)) for line in view.lines_of(index) for part in line)
    await viewer.press("escape")
    return text


@pytest.mark.slow
async def test_every_reader_shows_every_entry_of_every_sample(samples, command, monkeypatch):
    # The readers ask the same questions, and the samples do not change.
    ask, answers = samples.sql, {}

    def answer(query, params=(), cancel=None):
        if (key := (query, repr(params))) not in answers:
            answers[key] = ask(query, params)
        return answers[key]

    monkeypatch.setattr(samples, "sql", answer)
    monkeypatch.setattr("turnscope.cli.options.reader_for", lambda *_: samples)
    ids = samples.sql("SELECT conversation_id FROM conversations")[0].to_pylist()
    async with viewing(samples, SMALL) as viewer:
        viewed = {each: await in_viewer(viewer, each) for each in ids}
    kinds = set()
    async with Client(mcp_server(samples)) as client:
        for each, transcript in zip(ids, load_transcripts(samples, ids), strict=True):
            texts = {
                "viewer": viewed[each],
                "show": command("show", each).out,
                "markdown": command("export", each).out,
                "html": Parsed(command("export", each, "--format", "html").out).text,
                "mcp": (await client.call_tool("read_conversation", {"conversation_id": each})).content[0].text,
            }
            for reader, text in texts.items():
                rest = letters(text)
                for entry in transcript.entries:
                    if sign := letters(sign_of(entry)):
                        _, found, rest = rest.partition(sign)
                        assert found, f"{reader} lacks {entry.key} of {transcript.conversation.agent_name}: {sign}"
            bodies = [letters(text).partition("turn1")[2] for text in texts.values()]
            assert len({tuple(map(body.count, _COUNTED)) for body in bodies}) == 1
            kinds |= set(map(type, transcript.entries))
    assert kinds >= {entries.HistoryChange, entries.Fork, entries.SubAgent, entries.Media, entries.Thinking}
