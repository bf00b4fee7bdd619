import base64
import re

import pytest

from tests.support.otlp import Trace, assistant, user
from tests.support.pages import ANSWER, Parsed, blob, one_turn, png, wav
from turnscope_reader.exports import ExportFormat, export_conversation
from turnscope_reader.exports.html import size_limit
from turnscope_reader.exports.writing import export_many


def page_of(db, parts, answer):
    db.send(one_turn("lamp", parts, answer))
    return export_conversation(db.reader, "lamp", ExportFormat.HTML)


def test_every_turn_of_every_sample_has_a_link_of_its_own_and_nothing_points_outside(samples):
    ids = samples.sql("SELECT conversation_id FROM conversations")[0].to_pylist()
    page = Parsed(next(export_many(samples, ids, ExportFormat.HTML)).content)
    anchors = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
    assert len(set(anchors)) == len(anchors)
    assert sum("-turn-" in each for each in anchors) == samples.sql("SELECT count(*) FROM turns")[0][0].as_py()
    assert {f"#{each}" for each in anchors if "-turn-" in each} <= set(page.values("a", "href"))
    assert set(page.values("a", "href")) <= {f"#{each}" for each in anchors}
    assert all(each.startswith("data:") for each in page.values("img", "src") + page.values("link", "href"))


def test_an_answer_is_markdown_and_a_prompt_is_not(db):
    content = page_of(db, ["**not bold**"], ANSWER).content.decode()
    assert "**not bold**" in content and "<strong>Lamp</strong>" in content and '<span class="k">def</span>' in content
    assert "https://shop.invalid/policy" in Parsed(content).values("a", "href")


def test_only_pictures_and_recordings_are_embedded_and_a_picture_is_known_by_its_bytes(db):
    svg = blob("image/svg+xml", b"<svg/>")
    broken = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "a"}
    parts = [blob("image/jpg", png()), blob("audio/wav", wav()), svg, blob("text/html", b"<b>"), broken]
    page = Parsed(page_of(db, parts, "Yes").content)
    assert page.values("img", "src") == [f"data:image/png;base64,{base64.b64encode(png()).decode()}"]
    assert [each[:22] for each in page.values("audio", "src")] == ["data:audio/wav;base64,"]
    assert "image/svg+xml · 6 B" in page.text


@pytest.mark.parametrize(
    ("sizes", "text", "kept", "notice"),
    [
        ([150, 30, 90], 1, [150, 30, 90], None),
        ([300, 30, 90, 240], 1, [30, 90], "left out 2 large attachments (720."),
        ([30], 900, [30], "left out the end of 1 long text"),
        ([30, 240], 300, [30], "left out 1 large attachment"),
    ],
)
def test_a_page_over_the_limit_leaves_out_its_largest_media_and_says_so(db, monkeypatch, sizes, text, kept, notice):
    monkeypatch.setattr(size_limit, "LIMIT_BYTES", 500_000)
    pictures = [blob("image/png", b"\x89PNG".ljust(1000 * size)) for size in sizes]
    content, notes = page_of(db, ["Look", *pictures], "word " * 200 * text)
    page = Parsed(content)
    assert len(content) <= 500_000 and b"\0" not in content
    assert [len(each) * 3 // 4000 for each in page.values("img", "src")] == kept
    assert [notice in each and each in page.text for each in notes] == ([True] if notice else [])


def test_sub_agents_nest_to_any_depth(db):
    trace = Trace()
    for level in range(60):
        trace.agent(
            f"level {level}", f"level {level - 1}" if level else None, (level, 200 - level), conversation="deep"
        )
    trace.chat("chat", "level 59", (70, 71), [user("Anyone?")], assistant("Down here"))
    db.send(trace.spans)
    content = export_conversation(db.reader, "deep", ExportFormat.HTML).content.decode()
    assert "Down here" in content and len(re.findall('class="step agent', content)) == 59
