import json

import pytest

from tests.support.otlp import Trace, assistant, turn, user
from tests.viewer.driver import SMALL, viewing
from turnscope_collector.decode.json import decode_json
from turnscope_viewer.rendering.transcript import EntryRenderer

ANSWER = """\
# Plan

Use **bold** and <thinking>tags</thinking>.
A second line.

```python
print("a line of code that is much too long to fit in the transcript without being wrapped to its end")
```

| a | b |
|---|---|
| 1 | 2 |"""


async def test_a_failed_tool_call_is_two_keys_away_with_its_stack_trace(samples):
    async with viewing(samples) as viewer:
        await viewer.press("enter", "e")
        assert "query_metrics" in viewer.cursor
        for shown in ('"service": "checkout"', "Stack trace", "TimeoutError: metrics backend timed out", "16ms"):
            assert shown in viewer.text
        await viewer.press("r")
        assert "gen_ai.tool.name  query_metrics" in viewer.text
        assert "Event exception" in viewer.text


async def test_keys_typed_before_a_conversation_has_loaded_are_not_lost(samples):
    async with viewing(samples) as viewer:
        screen = type(viewer.app.screen)
        viewer.app.simulate_key("enter")
        await viewer.until(lambda: type(viewer.app.screen) is not screen)
        await viewer.press("e")
        assert "query_metrics" in viewer.cursor


async def test_answers_are_markdown_and_copy_gives_the_original(db):
    db.send(turn("a", 0, [], "**not bold**", ANSWER, "c"))
    async with viewing(db.reader, (80, 40)) as viewer:
        await viewer.press("enter")
        assert "**not bold**" in viewer.text
        assert "  Use bold and <thinking>tags</thinking>.\n   A second line." in viewer.text
        assert "wrapped to its end" in viewer.text
        assert "```" not in viewer.text
        await viewer.press("G", "y")
        assert viewer.app.clipboard == ANSWER


async def test_sub_agents_and_long_text_fold(samples, db):
    async with viewing(samples, SMALL) as viewer:
        await viewer.press("enter", "e", "j")
        assert "Find slow queries" not in viewer.text
        await viewer.press("l")
        assert "│   Find slow queries" in viewer.text
        await viewer.press("j", "j", "h")
        assert viewer.cursor.startswith("▸ log_reader")
    db.send(turn("a", 0, [], "\n".join(f"line {n}" for n in range(30)), "ok", "c"))
    async with viewing(db.reader, (80, 45)) as viewer:
        await viewer.press("enter", "j")
        assert "line 29" not in viewer.text
        await viewer.press("space")
        assert "line 29" in viewer.text


async def test_an_image_shows_as_type_and_size_and_can_be_saved(samples, tmp_path):
    (tmp_path / "image.png").write_text("precious")
    async with viewing(samples, SMALL) as viewer:
        await viewer.open("agent:vision")
        while "▣ image/png" not in viewer.cursor:
            await viewer.press("j")
        assert viewer.cursor.endswith(" B")
        await viewer.press("s", "enter")
        assert "That file exists" in viewer.text
        assert (tmp_path / "image.png").read_text() == "precious"
        await viewer.press("enter")
    assert (tmp_path / "image.png").read_bytes().startswith(b"\x89PNG")


async def test_the_context_shows_what_a_history_processor_dropped(samples):
    async with viewing(samples, SMALL) as viewer:
        await viewer.open("agent:forgetful")
        await viewer.press("m")
        assert "history trimmed: 2 messages dropped" in viewer.cursor
        await viewer.press("c")
        assert "−       My name is Mei." in viewer.text
        assert "+       Plan a day trip to Nara." in viewer.text
        await viewer.press("y")
        given = [message["content"] for message in json.loads(viewer.app.clipboard)["messages"]]
        assert given == ["I live in Osaka.", "Noted: Osaka.", "Plan a day trip to Nara."]
        await viewer.press("]")
        assert "−       I live in Osaka." in viewer.text


@pytest.mark.slow
async def test_a_fork_shows_its_inheritance_dimmed_and_jumps_either_way(samples):
    async with viewing(samples) as viewer:
        await viewer.open("is:fork")
        assert "↳ forked from 請給我一個冷笑話。" in viewer.cursor
        assert viewer.style_of("企鵝為什麼").color != viewer.style_of("It is a pun").color
        await viewer.press("enter")
        assert "↳ forked into Explain the last one." in viewer.cursor
        assert viewer.text.count("forked into") >= 2
        await viewer.press("enter")
        assert "Explain the last one." in viewer.lines[0]


async def test_turns_of_different_conversations_compare_side_by_side(samples):
    async with viewing(samples) as viewer:
        await viewer.open("agent:support")
        await viewer.press("d", "2", "escape")
        await viewer.search("savings")
        await viewer.press("d")
        pairs = [[side.strip() for side in line.replace("≠", "│").split("│")] for line in viewer.lines]
        assert ["Where is order 42?", "What is my balance?"] in pairs
        assert ["Order 1042 has shipped.", "none"] in pairs
        for shown in ("Tokens in", "Time", "Context", "lookup_order", "read_balance"):
            assert shown in viewer.text


async def test_the_timeline_shows_parallel_tools_and_plain_spans(db):
    trace = Trace()
    trace.agent("agent", at=(0, 10), conversation="c")
    trace.chat("chat", "agent", (0, 5), [user("go")], assistant("ok"))
    trace.tool("left", "agent", (5, 10))
    trace.tool("right", "agent", (5, 10))
    trace.span("SELECT orders", "left", (6, 7))
    db.send(trace.spans)
    db.send_logs([trace.log("SELECT orders", 6, "slow query")])
    async with viewing(db.reader) as viewer:
        await viewer.press("enter", "t")
        starts = {name: line.index("━") for line in viewer.lines for name in ("chat", "left", "right") if name in line}
        assert starts["chat"] < starts["left"] == starts["right"]
        assert "tools 5.0s 50%" in viewer.text
        await viewer.click("SELECT orders")
        await viewer.press("enter")
        assert "Raw span" in viewer.text
        assert "slow query" in viewer.text


async def test_an_exported_conversation_can_be_imported(samples, db, tmp_path):
    async with viewing(samples, SMALL) as viewer:
        await viewer.press("enter", "x", "enter")
    for line in (tmp_path / "incident-77.otlp.jsonl").read_bytes().splitlines():
        db.store.add(decode_json(line))
    assert db.tuples("SELECT conversation_id, turn_count FROM conversations") == [("incident-77", 2)]


async def test_an_export_takes_its_format_from_the_file_name(samples, tmp_path):
    async with viewing(samples, SMALL) as viewer:
        await viewer.press("enter", "x", *"a.md", "enter")
    assert (tmp_path / "a.md").read_text("utf-8").startswith("# ")


async def test_a_long_conversation_draws_only_what_is_near_the_screen(db, monkeypatch):
    db.send([span for n in range(300) for span in turn(f"t{n}", n, [], f"prompt {n}.", "word " * (n % 90), "c")])
    drawn, draw = set(), EntryRenderer._draw
    monkeypatch.setattr(EntryRenderer, "_draw", lambda look, canvas: drawn.add(look.entry.key) or draw(look, canvas))
    async with viewing(db.reader, SMALL) as viewer:
        await viewer.press("enter", "G")
        end = [line[1:-1].strip() for line in viewer.lines[2:-1]]
        assert "prompt 299." in viewer.text
        await viewer.press("pageup", "pageup", "pagedown", "pagedown")
        assert [line[1:-1].strip() for line in viewer.lines[2:-1]][:5] == end[:5]
        assert len(drawn) < 200
