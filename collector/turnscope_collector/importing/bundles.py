"""Stores many entries in one commit. This runs in the process that owns the database, under its rules."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Batch, Log
from turnscope_collector.dialects.assistants.registry import route
from turnscope_collector.dialects.assistants.rows import is_row
from turnscope_collector.importing.decoding import BrokenJsonError, decode_entry
from turnscope_collector.importing.formats.session_rows import OPENING
from turnscope_collector.privacy.options import Privacy, Scrub
from turnscope_collector.store.rows import trace_digest
from turnscope_schemas.errors import InvalidInputError

if TYPE_CHECKING:
    from turnscope_collector.store.store import Receipt, Store


class Bundle(Struct):
    bodies: list[bytes]
    privacy: Privacy
    """The import's own options, which add to those of a receiver."""
    cursors: dict[int, str] = {}
    """They tell of earlier bundles, which are stored already."""


class Fault(Struct):
    index: int
    """Of the entry in its bundle."""
    message: str
    lines_in: int = 0
    is_partial: bool = False
    """The rest of the entry was stored."""


class Outcome(Struct):
    new_spans: int
    new_logs: int
    faults: list[Fault]


def store_bundle(store: "Store", bundle: Bundle) -> Outcome:
    """Faults are rare and workers cannot report them one by one, so they are looked for only once one has shown."""
    from turnscope_collector.store.sessions import read_removals, write_cursors

    if bundle.cursors:
        store.run(lambda tables: write_cursors(tables, bundle.cursors))
    removals = store.run(read_removals) if any(body.startswith(OPENING) for body in bundle.bodies) else {}
    scrub = bundle.privacy.scrub(store.rules.conversation_attribute)

    def receive(bodies: list[bytes]) -> "Receipt":
        return store.receive(partial(_decoded, bodies, scrub, removals), sum(map(len, bodies)))

    receipt = None
    with suppress(InvalidInputError):
        receipt = receive(bundle.bodies)
    if receipt and not receipt.rejected_spans:
        return Outcome(receipt.added.spans, receipt.added.logs, [])
    sound, faults = _sorted_out(bundle.bodies)
    added = (receipt or receive(sound)).added
    return Outcome(added.spans, added.logs, faults)


def _sorted_out(bodies: list[bytes]) -> tuple[list[bytes], list[Fault]]:
    sound, faults = [], []
    for index, body in enumerate(bodies):
        try:
            batch = decode_entry(body)
        except InvalidInputError as error:
            faults.append(Fault(index, str(error), error.lines_in if isinstance(error, BrokenJsonError) else 0))
            continue
        sound.append(body)
        if rejected := batch.rejected_spans:
            spans = "a span was" if rejected == 1 else f"{rejected:,} spans were"
            message = f"{spans} left out, for want of a valid trace id and span id"
            faults.append(Fault(index, message, is_partial=bool(batch.spans or batch.logs)))
    return sound, faults


def _decoded(bodies: list[bytes], scrub: Scrub | None, removals: dict[int, int]) -> Iterator[Batch]:
    earlier: Counter[bytes] = Counter()
    for body in bodies:
        batch = decode_entry(body)
        batch.logs = list(_not_resent(batch.logs, earlier))
        if removals:
            batch.logs = [log for log in batch.logs if not _was_removed(log, removals)]
        yield scrub(batch) if scrub else batch


def _was_removed(log: Log, removals: dict[int, int]) -> bool:
    found = route(log) if is_row(log) else None
    return found is not None and log.time_ns <= removals.get(trace_digest(found.session_trace_id), -1)


def _not_resent(logs: list[Log], earlier: Counter[bytes]) -> Iterator[Log]:
    """The store takes a bundle for one request, in which equal log records would count as distinct."""
    here: Counter[bytes] = Counter()
    for log in logs:
        key = jsontext.encode(structs.replace(log, ordinal=0))
        here[key] += 1
        if here[key] > earlier[key]:
            earlier[key] += 1
            yield log
