import json
from contextlib import closing

import pytest

from tests.support.database import Database
from tests.support.labelled import MATCHES, labelled_requests
from turnscope_collector.importing.writing import write_otlp
from turnscope_reader.queries.filters import FilterError, parse_filter
from turnscope_reader.queries.insights import insights
from turnscope_reader.queries.listing import list_conversations, list_turns
from turnscope_reader.queries.lookups import vocabulary, why_empty


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("labelled") / "a.duckdb")) as database:
        write_otlp(database.reader, *labelled_requests())
        yield database.reader


@pytest.mark.parametrize(("text", "expected"), MATCHES.items())
def test_labels_and_attributes_are_filters_and_can_be_searched(labelled, text, expected):
    for listing in (list_conversations, list_turns):
        assert sorted(row.conversation_id for row in listing(labelled, parse_filter(text))) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("attr.app.regoin:eu", "No turn has the attribute app.regoin. Did you mean attr.app.region?"),
        ("attr.metadata.plan:pro attr.xyzzy:1", "No turn has the attribute xyzzy."),
        ("attr.metadata.plan:gold", None),
        ("-attr.xyzzy:1 user:nobody", None),
    ],
)
def test_an_attribute_that_no_turn_has_is_pointed_out(labelled, text, reason):
    assert why_empty(labelled, parse_filter(text)) == reason


def test_the_command_line_points_it_out_too(default_samples, command):
    listed = command("list", "attr.xyzzy:1", "--format", "json")
    assert (json.loads(listed.out), listed.err.splitlines()[0]) == ([], "No turn has the attribute xyzzy.")


def test_an_unknown_filter_lists_the_real_ones():
    with pytest.raises(FilterError, match=r"Did you mean env:\? The filters are agent: attr\. .* user: version:"):
        parse_filter("environment:prod")


def test_labels_are_offered_for_completion(labelled):
    known = vocabulary(labelled)
    assert (known["user"], known["env"], known["version"]) == (["ada", "bob"], ["prod", "staging"], ["1.4.0", "2.0"])


def test_insights_put_the_dearest_user_first(labelled):
    found = insights(labelled, parse_filter("")).labels
    assert [(group.name, group.total, group.cost_usd) for group in found["user"]] == [
        ("bob", 1, 0.5),
        ("ada", 1, 0.25),
        (None, 1, None),
    ]
    assert insights(labelled, parse_filter("-user:*")).labels == {"user": [], "env": [], "version": [], "project": []}
