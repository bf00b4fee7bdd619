"""The pages, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.otlp import spans_request
from tests.support.pages import ANSWER, blob, one_turn, png, wav
from turnscope.client import Client
from turnscope_collector.importing.writing import write_otlp
from turnscope_reader.experiments.comparison import compare
from turnscope_reader.exports import ExportFormat, export_comparison, export_conversation
from turnscope_reader.exports.writing import export_many

PHONE = {"viewport": {"width": 390, "height": 800}}


@pytest.fixture(scope="module")
def incident(demo):
    return export_conversation(demo, "incident-77", ExportFormat.HTML).content


@pytest.fixture(scope="module")
def index(demo):
    ids = demo.sql("SELECT conversation_id FROM conversations ORDER BY started_at")[0].to_pylist()
    return next(export_many(demo, ids, ExportFormat.HTML)).content


@pytest.fixture(scope="module")
def report(demo):
    return export_comparison(demo, compare(demo, "friendly-prompt", "brief-prompt")).content


@pytest.mark.parametrize("has_scripts", [True, False])
def test_sub_agents_their_tools_and_the_timeline_unfold(show, incident, has_scripts):
    page = show(incident, java_script_enabled=has_scripts)
    expect(page.get_by_text("Add an index on orders.customer_id.")).to_be_visible()
    assert page.get_by_role("searchbox").is_visible() == has_scripts
    tool = page.locator(".agent .tool.step").first
    expect(tool).to_be_hidden()
    page.get_by_text("sub-agent · 4 calls").click()
    expect(tool.get_by_text("Result")).to_be_hidden()
    tool.locator("summary").press("Enter")
    expect(tool.get_by_text("Result")).to_be_visible()
    page.locator("#turn-1").get_by_text("Timeline").click()
    expect(page.locator("#turn-1 .waterfall").get_by_text("log_reader")).to_be_visible()


@pytest.mark.parametrize("has_scripts", [True, False])
def test_links_lead_from_the_index_to_a_turn_and_back(show, index, has_scripts):
    page = show(index, java_script_enabled=has_scripts, viewport={"width": 1280, "height": 500})
    page.get_by_role("link", name="Why is checkout slow?").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Why is checkout slow?")
    expect(page.get_by_role("heading", level=1)).to_be_in_viewport()
    page.get_by_role("link", name="Apply it").click()
    expect(page.locator(":target").get_by_text("The turn failed")).to_be_in_viewport()
    fresh = show(index, "#" + page.url.partition("#")[2], java_script_enabled=has_scripts)
    expect(fresh.locator(":target").get_by_text("The turn failed")).to_be_in_viewport()
    page.get_by_role("link", name="All conversations").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("conversations")


def test_a_search_of_the_index_looks_inside_conversations_and_unfolds_what_it_found(show, index):
    page = show(index)
    page.keyboard.type("/LOGS point")
    expect(page.locator("a.row:visible")).to_have_count(1)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator(".turn:visible")).to_have_count(1)
    expect(page.locator(".thinking .text", has_text="The logs point at one table.")).to_be_visible()
    page.keyboard.type("/(no such thing")
    expect(page.get_by_text("Nothing here matches.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".turn:visible")).to_have_count(2)


def test_keys_move_unfold_and_switch_the_theme(show, incident):
    page = show(incident, color_scheme="dark", viewport={"width": 1280, "height": 500})
    for key, turn in zip("jjke", (1, 2, 1, 2), strict=True):
        page.keyboard.press(key)
        expect(page.get_by_role("link", name=f"Turn {turn}")).to_be_focused()
    page.keyboard.press("u")
    expect(page.locator("details:not([open])")).to_have_count(0)
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_a_report_starts_with_its_regression_and_sets_the_answers_side_by_side(show, report):
    case = show(report).locator(".case").first
    expect(case.locator("summary").first).to_contain_text("regressedworn-helmet")
    before, after = case.locator(".answer").all()
    expect(after).to_have_text("Yes, you have 30 days.")
    left, right = before.bounding_box(), after.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    case.get_by_text("Step by step").click()
    expect(case.locator(".run").last.get_by_text("I wore this helmet once.")).to_be_visible()


def test_nothing_is_wider_than_a_phone(show, index, incident, report):
    for content in (index, incident, report):
        page = show(content, **PHONE)
        page.keyboard.press("u")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert not page.locator(".card:visible:not(.measures)").evaluate_all(
            "cards => cards.filter(card => card.scrollWidth > card.clientWidth).length"
        )


def test_print_is_light_and_unfolded(show, incident):
    page = show(incident, color_scheme="dark")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert page.locator(".agent .tool.step .field").last.evaluate("field => field.checkVisibility()")


def test_pictures_sound_and_markdown_work_offline(show, db):
    parts = ["Is this it?", blob("image/png", png()), blob("audio/wav", wav())]
    write_otlp(db.reader, spans_request(one_turn("lamp", parts, ANSWER)))
    page = show(export_conversation(db.reader, "lamp", ExportFormat.HTML).content)
    expect(page.locator("img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("audio")).to_have_js_property("duration", 1)
    expect(page.get_by_role("cell", name="£20")).to_have_css("text-align", "right")
    expect(page.locator("pre").get_by_text("def")).not_to_have_css("color", "rgb(25, 28, 36)")


def test_links_stay_inside_a_notebooks_frame(show, demo):
    frame = Client(demo).conversation("incident-77")._repr_html_()
    inside = show(f"<!doctype html><link rel=icon href=data:,>{frame}".encode()).frame_locator("iframe")
    inside.get_by_role("link", name="Apply it").click()
    expect(inside.locator(":target").get_by_text("The turn failed")).to_be_visible()
