import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.file_search import filled_tables, outbox, tables_holding, turn_on_outbox
from tests.support.otlp import Trace, nanoseconds, trace_id, turn
from turnscope_collector.store.maintenance import pruning, space, status
from turnscope_collector.store.maintenance.retention import AgeLimit, SizeLimit, enforcing_limits
from turnscope_collector.store.maintenance.tasks import Counts, Pruned
from turnscope_schemas.errors import InvalidInputError, UnavailableError
from turnscope_schemas.quantities import parse_duration, parse_size


def moment(seconds):
    return datetime.fromtimestamp(nanoseconds(seconds) / 1e9, UTC)


def conversations(db):
    return db.column("SELECT conversation_id FROM conversations ORDER BY ended_at")


def untraced_log(at):
    log = Trace().log("", at, body=f"logged at {at}")
    log.trace_id = log.span_id = b""
    return log


def noise(number, conversation=None):
    """A turn with 40 kB of random hex."""
    return turn(
        f"turn {number}", number, [], random.Random(number).randbytes(20_000).hex(), "Yes", conversation or f"c{number}"
    )


@pytest.mark.slow
@pytest.mark.parametrize("round_weight", [3, 20_000])
def test_prune_drops_what_is_old_and_keeps_a_conversation_that_went_on_whole(db, monkeypatch, round_weight):
    monkeypatch.setattr(pruning, "_ROUND_WEIGHT", round_weight)
    spans = [span for at in range(3) for span in turn(f"old {at}", at, [], "xyzzy " * 40, "Yes", f"old {at}")]
    spans += turn("begun", 0, [], "Hi", "Yes", "long") + turn("resumed", 200, [], "Back", "Yes", "long")
    db.send([*spans, Trace("old plain").span("old plain"), Trace("new plain").span("new plain", at=(0, 200))])
    db.send_logs([untraced_log(5), untraced_log(200), Trace("spanless").log("span", 5)])
    expected = Pruned(Counts(conversations=3, turns=3, spans=7, logs=2), continued_turns=1)

    assert pruning.prune(db.store, moment(100), dry_run=True) == expected
    assert pruning.prune(db.store, moment(100)) == expected

    assert db.tuples("SELECT conversation_id, turn_count FROM conversations") == [("long", 2)]
    assert db.tuples("SELECT (SELECT count(*) FROM spans), body FROM logs") == [(5, '"logged at 200"')]
    assert tables_holding(db, "xyzzy") == []
    revision = db.reader.revision()
    assert pruning.prune(db.store, moment(100)) == Pruned(Counts(), continued_turns=1)
    assert db.reader.revision() == revision


def test_what_is_not_shipped_stays_and_only_prune_is_shipped_itself(db):
    db.send(turn("a", 0, [], "A", "Yes", "trimmed") + turn("b", 10, [], "B", "Yes", "pruned"))
    turn_on_outbox(db)
    db.send(turn("c", 0, [], "C", "Yes", "unshipped"))
    assert pruning.trim_by_age(db.store, moment(5)) == Counts(1, 1, 2)
    assert outbox(db) == {trace_id("c").hex()}
    assert pruning.prune(db.store, moment(50)) == Pruned(Counts(1, 1, 2), unshipped=1)
    assert outbox(db) == {trace_id("b").hex(), trace_id("c").hex()}
    assert conversations(db) == ["unshipped"]


def test_retention_never_leaves_part_of_a_trace_that_could_be_shipped_again(db):
    first, second = Trace("first"), Trace("second")
    for trace, name, at in ((first, "a", 0), (first, "b", 10), (second, "b", 20), (second, "c", 100)):
        trace.agent(f"{name}{at}", "batch", (at, at + 1), name)
    db.send(first.spans + second.spans)
    turn_on_outbox(db)
    assert pruning.trim_by_age(db.store, moment(15)) == Counts()
    assert pruning.trim_by_age(db.store, moment(50)) == Counts(1, 2, 2, cut_turns=1)
    assert db.column("SELECT trace_id FROM spans") == [trace_id("second").hex()] * 2
    assert pruning.trim_by_share(db.store, 0.1) == Counts(2, 2, 2)
    assert (filled_tables(db), outbox(db)) == ([], set())


def test_retention_works_in_the_background(db):
    now = time.time() - nanoseconds(0) / 1e9
    db.send(turn("old", now - 3 * 86_400, [], "A", "Yes", "old") + turn("new", now, [], "B", "Yes", "new"))
    with enforcing_limits(db.store, timedelta(days=2), 10**9):
        deadline = time.monotonic() + 120
        while conversations(db) != ["new"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.mark.slow
def test_senders_wait_while_the_backlog_fills_the_limit(db):
    limit = SizeLimit(db.store, 4_000_000)
    turn_on_outbox(db)
    db.send([span for number in range(400) for span in noise(number)])
    limit.enforce()
    with pytest.raises(UnavailableError, match="--max-size"):
        db.send(noise(400))
    db.store.run(lambda tables: tables.execute("DELETE FROM meta.outbox"))
    limit.enforce()
    assert db.send(noise(400)).spans > 0


@pytest.mark.slow
def test_the_file_stops_growing_and_the_newest_stay(db):
    limit, sizes = SizeLimit(db.store, 4_000_000), []
    for start in range(0, 400, 50):
        db.send([span for number in range(start, start + 50) for span in noise(number)])
        limit.enforce()
        sizes.append(db.store.run(lambda tables: space.measure(tables, db.path)))
    assert max(size.used_bytes for size in sizes) <= 4_000_000
    assert max(size.file_bytes for size in sizes) <= 10_000_000
    kept = conversations(db)
    assert len(kept) > 30
    assert kept == [f"c{number}" for number in range(400 - len(kept), 400)]


def test_one_id_on_every_turn_loses_its_oldest_turns_and_that_is_said(db, caplog):
    db.send([span for number in range(160) for span in noise(number, "default")])
    SizeLimit(db.store, 4_000_000).enforce()
    kept = db.column("SELECT started_at FROM turns ORDER BY 1")
    assert 30 < len(kept) < 160
    assert kept == [moment(number) for number in range(160 - len(kept), 160)]
    assert f"--max-size dropped the oldest turns ({160 - len(kept)})" in caplog.text
    assert status.read_status(db.store, {}).cut_turns == 160 - len(kept)


def test_old_conversations_go_before_any_is_cut_and_new_ones_do_not(db):
    names = ["endless", "endless", "old", *["endless"] * 5, "new", "endless"]
    db.send([span for at, name in enumerate(names) for span in turn(f"turn {at}", at * 10, [], "Hi", "Yes", name)])
    assert pruning.trim_by_share(db.store, 0.1) == Counts(1, 1, 2)
    assert conversations(db) == ["new", "endless"]
    assert pruning.trim_by_share(db.store, 0.2) == Counts(0, 2, 4, cut_turns=2)
    assert db.tuples("SELECT count(*), min(started_at) FROM turns") == [(7, moment(30))]


def test_the_oldest_turns_go_from_one_endless_trace(db):
    trace = Trace()
    for at in range(4):
        trace.agent(f"turn {at}", "session", (at, at + 1), "default")
    db.send(trace.spans)
    assert pruning.trim_by_share(db.store, 0.5) == Counts(0, 2, 2, cut_turns=2)
    assert db.column("SELECT started_at FROM turns ORDER BY 1") == [moment(2), moment(3)]


def test_retention_cuts_a_conversation_that_goes_on_only_at_twice_the_age(db, caplog):
    now = time.time() - nanoseconds(0) / 1e9
    db.send([span for days in (5, 3, 0) for span in turn(str(days), now - days * 86_400, [], str(days), "Yes", "one")])
    AgeLimit(db.store, timedelta(days=2)).enforce()
    assert db.column("SELECT user_text FROM turns ORDER BY started_at") == ["3", "0"]
    assert "--retention dropped the oldest turns (1)" in caplog.text


def test_a_query_that_holds_on_to_dropped_rows_does_not_cost_more_of_them(db, monkeypatch):
    monkeypatch.setattr("turnscope_collector.store.maintenance.retention._LONGEST_QUERY_SECONDS", 3600)
    db.send([span for number in range(160) for span in noise(number)])
    db.store.run(space.checkpoint)
    limit = SizeLimit(db.store, 4_000_000)
    with db.store.connect() as query:
        query.execute("BEGIN TRANSACTION READ ONLY")
        query.execute("SELECT count(*) FROM spans").fetchall()
        limit.enforce()
        kept = conversations(db)
        limit.enforce()
    limit.enforce()
    assert 0 < len(kept) < 160
    assert conversations(db) == kept
    assert db.store.run(lambda tables: space.measure(tables, db.path)).used_bytes <= 4_000_000


@pytest.mark.parametrize(
    ("text", "hours"), [("30d", 720), (" 2 Weeks ", 336), ("1h30m", 1.5), ("1D 12H", 36), (".5h", 0.5), ("0s", 0)]
)
def test_ages_as_people_type_them(text, hours):
    assert parse_duration(text) == timedelta(hours=hours)


@pytest.mark.parametrize("text", ["", "30", "-1d", "6M", "3 months", "1,5h", "1 0d", "d", "2026-01-01", "1e3d"])
def test_an_unclear_age_is_refused(text):
    with pytest.raises(InvalidInputError):
        parse_duration(text)


def test_sizes_as_people_type_them():
    assert list(map(parse_size, ["500MB", "2 GiB", "1.5g", "5000000"])) == [5 * 10**8, 2**31, 15 * 10**8, 5 * 10**6]
    for text in ("", "500", "-1GB", "1,5GB", "big", "5iB"):
        with pytest.raises(InvalidInputError):
            parse_size(text)
