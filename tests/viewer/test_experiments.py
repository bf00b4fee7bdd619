"""Scores and experiments in the viewer, on the demo's data."""

import pytest

from tests.support.otlp import turn
from tests.support.scores import result, untraced
from tests.viewer.driver import SMALL, viewing
from turnscope.samples import open_samples


@pytest.fixture(scope="module")
def demo():
    with open_samples() as reader:
        yield reader


@pytest.mark.slow
async def test_three_keys_show_which_case_regressed_and_why(demo):
    async with viewing(demo, SMALL) as viewer:
        await viewer.press("5", "enter")
        assert "friendly-prompt → brief-prompt" in viewer.lines[0]
        assert viewer.cursor.startswith("▼ regressed  worn-helmet")
        await viewer.press("enter")
        assert [word for word in viewer.lines[2].split() if word.isascii()] == [
            *["friendly-prompt", "passed", "brief-prompt", "failed"]
        ]
        assert "Yes, you have 30 days." in viewer.text
        assert "The policy rules out worn helmets." in viewer.text


@pytest.mark.slow
async def test_a_failed_score_is_one_key_from_its_judge(demo):
    async with viewing(demo) as viewer:
        await viewer.search("score.quality:<0.5 experiment:brief-prompt")
        await viewer.until(lambda: viewer.cursor.endswith("0.2"))
        assert viewer.cursor.startswith("✗")
        await viewer.press("enter", "e", "e")
        assert viewer.cursor.startswith("✗ follows_policy")
        await viewer.press("enter")
        await viewer.sees("a judge")


async def test_a_baseline_can_be_chosen(demo):
    async with viewing(demo, SMALL) as viewer:
        await viewer.press("5", "d", "j", "enter")
        assert "brief-prompt → friendly-prompt" in viewer.lines[0]
        assert "2 regressed, 1 improved" in viewer.text


@pytest.mark.slow
async def test_a_score_that_arrives_later_shows_in_the_list_and_the_plot(db):
    db.send([*turn("t", 0, [], "hello", "hi"), *turn("later", 5, [], "thanks", "bye")])
    async with viewing(db.reader) as viewer:
        assert viewer.text.count("✗") == viewer.text.count("✗ failed") == 1
        db.send_logs([untraced(result("[/oops] \x1b[2J", False, **{"gen_ai.agent.call.id": "t"}))])
        await viewer.until(lambda: viewer.text.count("✗") > 1)
        await viewer.press("e")
        assert viewer.cursor.startswith("✗")
        await viewer.press("3")
        await viewer.sees("0% passed")
        assert "[/oops]" in viewer.text and "\x1b" not in viewer.text
