from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnscope_reader.queries.completion import completions
from turnscope_reader.queries.filters import Comparison, Condition, FilterError, condition_text, parse_filter

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)


def test_text_and_filters_mix_in_one_box():
    found = parse_filter('refund Agent:support "two words" since:2h tokens:>10k -tool:a attr.User.id:42', NOW)
    assert found.terms == ("refund", "two words")
    assert found.conditions == (
        Condition("agent", "support"),
        Condition("since", datetime(2026, 3, 4, 10, tzinfo=UTC)),
        Condition("tokens", Comparison(">", 10_000)),
        Condition("tool", "a", is_negated=True),
        Condition("attr.User.id", "42"),
    )


@pytest.mark.parametrize("age", ["90min", "90m", "1h30m", "1.5H", '"90 minutes"', "5400000ms"])
def test_an_age_is_spelled_as_for_prune(age):
    [since] = parse_filter(f"since:{age}", NOW).conditions
    assert since.value == NOW - timedelta(minutes=90)
    assert parse_filter(f"time:{age}").conditions[0].value == Comparison("=", 5_400_000)


def test_an_age_older_than_the_calendar_means_always():
    assert parse_filter("since:99999999999d", NOW).conditions[0].value.year < 1970


@pytest.mark.parametrize("text", ["09:30", "https://example.com/a", "Error:", "-5", "100%", "東京:晴れ"])
def test_text_that_only_looks_like_a_filter_is_searched_for(text):
    assert parse_filter(text).terms == (text,)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("agnt:support", "Did you mean agent:?"),
        ("xyzzy:1", "put it in double quotes"),
        ("status:broken", "status:ok or status:error"),
        ("tokens:lots", "tokens:>10k"),
        ("time:>5", "with a unit"),
        ("since:soon", "since:2h"),
        ("since:3M", "minutes or months"),
        ("until:1M2d", "minutes or months"),
        ("time:>3M", "minutes or months"),
        ("tool:", "tool:lookup_order"),
        ("attr.:1", "attr.user.id:42"),
    ],
)
def test_a_mistyped_filter_says_what_is_wrong(text, advice):
    with pytest.raises(FilterError) as raised:
        parse_filter(text)
    assert advice in str(raised.value)


@given(st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" "), min_size=1))
def test_any_name_can_be_spelled_as_a_filter(name):
    assert parse_filter(condition_text("tool", name)).conditions == (Condition("tool", name),)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("refund ag", (7, ["agent:"])),
        ("-tool:LO", (1, ["tool:lookup_order", 'tool:"look around"'])),
        ("failed:g", (0, ["failed:get"])),
        ("status:e", (0, ["status:error"])),
        ("attr.u", (0, ["attr.user.id:"])),
        ("refund", (0, [])),
    ],
)
def test_keys_and_values_are_completed(typed, expected):
    known = {"tool": ["lookup_order", "get", "look around"], "attr.": ["user.id", "u\x1b[31m"]}
    assert completions(typed, known) == expected
