import json

import pytest

from tests.support.database import Reading
from tests.support.otlp import spans_request, turn
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.normalised.billing import OwnPrice
from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.maintenance.prices import change_price
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.insights import insights

OURS = {"gen_ai.request.model": "ours", "gen_ai.usage.cache_read.input_tokens": 400_000}
SPANS = [
    *turn("large", 0, [], "Hi", "Yes", "c", (900_000, 100_000), OURS),
    *turn("small", 5, [], "Ho", "No", "c", more={"gen_ai.request.model": "theirs", "gen_ai.usage.cost": 0.25}),
]


def batch(spans):
    return decode_protobuf(spans_request(spans), "traces")


def many_turns():
    """Enough to be derived before they are written."""
    return batch([span for n in range(40) for span in turn(f"{n}", n, [], "Q", "A", f"{n}", (400_000, 0), OURS)])


@pytest.mark.slow
@pytest.mark.parametrize("is_served", [False, True])
def test_a_price_applies_to_what_is_stored_until_it_is_removed(request, command, is_served):
    owner = request.getfixturevalue("receiver" if is_served else "db")
    owner.store.add(batch(SPANS))
    where = ("--db", owner.store.path)
    if not is_served:
        owner.close()

    def total():
        return Reading(PathReader(owner.store.path)).tuples("SELECT cost_usd, unpriced_call_count FROM conversations")

    assert "≥$0.250" in command("list", *where).out
    assert "≥$0.250" in command("show", "c", *where).out
    assert "1 call of ours" in command("status", *where).out
    said = command("prices", "set", "Ours", "--input", 2, "--output", 10, "--cache-read", 0.5, *where).out
    assert (said, total()) == ("Set the price of Ours. Priced 1 trace again.\n", [(1 + 0.2 + 1 + 0.25, 0)])
    [listed] = json.loads(command("prices", "list", "--format", "json", *where).out)
    assert listed == {"model": "Ours", "input": 2, "output": 10, "cache_read": 0.5, "cache_write": None}
    assert (command("prices", "remove", "ours", *where).code, total()) == (0, [(0.25, 1)])
    assert "no price is set for ours" in command("prices", "remove", "ours", *where).err


def test_every_sum_in_insights_knows_that_it_is_partial(db):
    db.store.add(decode_protobuf(spans_request(SPANS, resource={"service.version": "1"}), "traces"))
    found = insights(db.reader, Filter())
    [version] = found.labels["version"]
    assert [each.unpriced_call_count for each in (found.totals, version, *found.agents)] == [1, 1, 1, 0]


def test_a_price_outlasts_its_process_and_beats_the_senders_figure(db):
    change_price(db.store, "*", OwnPrice("*", 0, 1))
    db.reopen()
    db.store.add(many_turns())
    db.send(SPANS)
    assert db.column("SELECT DISTINCT cost_usd FROM turns ORDER BY 1") == [0, 0.000005, 0.1]


def test_a_request_that_was_prepared_before_a_price_was_set_gets_it_too(db):
    prepared = PreparedBatch.of([many_turns()], db.store.rules)
    change_price(db.store, "ours", OwnPrice("ours", 5, 0))
    db.store.change(lambda ingest: ingest.write([prepared]))
    assert db.column("SELECT DISTINCT cost_usd FROM turns") == [2]


@pytest.mark.parametrize("price", ["-1", "nan", "inf"])
def test_a_price_must_be_an_amount(command, tmp_path, price):
    outcome = command("prices", "set", "m", "--input", price, "--output", 1, "--db", tmp_path / "new.duckdb")
    assert (outcome.code, "number of dollars" in outcome.err) == (1, True)


def test_a_price_can_be_set_before_there_is_a_database(command, tmp_path):
    where = ("--db", tmp_path / "new.duckdb")
    assert command("prices", "set", "m", "--input", 0.075, "--output", 1, *where).code == 0
    assert command("prices", "list", *where).out.split()[-7:] == ["m", "$0.075", "$1", "as", "input", "as", "input"]
