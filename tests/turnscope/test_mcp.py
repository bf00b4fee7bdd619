"""The server, through the official SDK's client."""

import json
import re
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.support.otlp import turn
from tests.support.scores import trial
from turnscope import mcp_server as served
from turnscope.mcp_server import PAGE_CHARACTERS, mcp_server


async def text_of(client, tool, is_error=False, **arguments):
    reply = await client.call_tool(tool, arguments)
    [content] = reply.content
    assert bool(reply.is_error) is is_error, content.text
    assert len(content.text) <= PAGE_CHARACTERS + 100
    return content.text


async def rows_of(client, tool, **arguments):
    """Every row, a page at a time."""
    rows, offset = [], 0
    while offset is not None:
        page = json.loads(await text_of(client, tool, offset=offset, **arguments))
        rows += [dict(zip(page["columns"], row, strict=True)) for row in page["rows"]]
        offset = page["next_offset"]
    return rows


@pytest.mark.slow
async def test_a_client_on_stdio_finds_a_failed_tool_call_in_the_samples(sample_file):
    server = StdioServerParameters(command=sys.executable, args=["-m", "turnscope", "mcp", "--db", str(sample_file)])
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        assert len(tools) == 7 and all(tool.annotations.read_only_hint and tool.description for tool in tools)
        assert "incident-77" in await text_of(client, "list_conversations", filter="failed:*")
        [hit] = await rows_of(client, "search", text='"timed out" failed:*')
        transcript = await text_of(client, "read_conversation", conversation_id=hit["turn_id"])
        assert "✗ query_metrics" in transcript and "metrics backend timed out" in transcript
        assert "tool_name: " in await text_of(client, "describe_views", view="tool_calls")
        query = "SELECT tool_name FROM tool_calls WHERE status = 'error' AND turn_id = ?; -- the culprit"
        assert await rows_of(client, "query", sql=query, params=[hit["turn_id"]]) == [{"tool_name": "query_metrics"}]


async def test_pages_are_bounded_and_add_up_to_the_whole(db):
    prompt = "\n".join(f"line {number}" for number in range(5000)) + "x" * 30_000
    db.send([span for at in range(7) for span in turn(f"turn {at}", at, [], prompt, f"answer {at}", f"c{at}")])
    async with Client(mcp_server(db.reader)) as client:
        listed = await rows_of(client, "list_conversations", limit=3)
        assert [row["conversation_id"] for row in listed] == [f"c{at}" for at in reversed(range(7))]
        query = "SELECT range AS n, repeat(chr(1) || 'é', 9000) AS wide FROM range(30) ORDER BY n"
        rows = await rows_of(client, "query", sql=query, limit=200)
        assert [row["n"] for row in rows] == list(range(30)) and rows[0]["wide"].endswith("more characters)")
        whole, more = "", ["", "0"]
        while more:
            page = await text_of(client, "read_conversation", conversation_id="c0", offset=int(more[1]))
            more = re.search(r"\n\[next_offset: (\d+) of \d+\]$", page)
            whole += page[: more.start()] if more else page
        assert prompt.replace("\n", "\n  ") in whole and whole.endswith("answer 0\n")


async def test_a_mistake_is_explained_and_changes_nothing(db):
    mistakes = [
        ("query", {"sql": "DELETE FROM derived.segments"}, "read-only"),
        ("query", {"sql": "SELECT 1; DROP VIEW turns"}, "yntax|one statement"),
        ("query", {"sql": "SELECT nothing FROM turns"}, "nothing"),
        ("query", {"sql": "SELECT 1", "limit": 10_000}, "200"),
        ("search", {"text": "stauts:ok"}, "Did you mean status:"),
        ("read_conversation", {"conversation_id": "refnud"}, "nearest are:\n  refund"),
        ("describe_views", {"view": "tools"}, "tool_calls"),
    ]
    db.send(turn("turn", 0, [], "Hi", "Hello", "refund"))
    async with Client(mcp_server(db.reader)) as client:
        for tool, arguments, cause in mistakes:
            assert re.search(cause, await text_of(client, tool, is_error=True, **arguments))
    assert db.value("SELECT count(*) FROM turns") == 1


async def test_an_endless_query_is_stopped(db, monkeypatch):
    monkeypatch.setattr(served, "QUERY_SECONDS", 0.05)
    async with Client(mcp_server(db.reader)) as client:
        endless = "SELECT sum(hash(range)) FROM range(1000000000000000)"
        assert "was stopped" in await text_of(client, "query", is_error=True, sql=endless)


async def test_an_assistant_learns_which_case_regressed(db):
    db.send([*trial("v1", "refund", {"check": True}), *trial("v2", "refund", {"check": False}, at=10)])
    async with Client(mcp_server(db.reader)) as client:
        assert "▼ regressed  refund" in await text_of(client, "compare_experiments", a="v1", b="v2")
        [hit] = await rows_of(client, "search", text="experiment:v2 case:refund")
        assert hit["scores"] == "check ✗"
