"""Adds turnscope's own telemetry, such as a mark, to the database that a reader reads."""

from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec

from turnscope_collector.access.by_path import PathReader, run_on_database
from turnscope_collector.access.remote import RemoteReader, UnreachableError
from turnscope_collector.importing.bundles import Bundle, Outcome, store_bundle
from turnscope_collector.privacy.options import Privacy
from turnscope_schemas.errors import InvalidInputError, UnavailableError
from turnscope_schemas.reader import Reader


def write_otlp(reader: Reader, *requests: bytes) -> str | None:
    """Store requests, in protobuf or JSON, in one commit, whether or not a receiver owns the database.

    Returns a warning if they missed privacy options, because the receiver that had those is not running.
    """
    bundle, warning = Bundle(list(requests), Privacy()), None

    def as_owner(path: Path) -> Outcome:
        # Loading DuckDB takes longer than a small request to a receiver.
        from turnscope_collector.privacy.last_used import missing_options_warning
        from turnscope_collector.store.store import Store

        nonlocal warning
        with closing(Store(path)) as store:
            warning = missing_options_warning(store, bundle.privacy)
            return store_bundle(store, bundle)

    if isinstance(reader, PathReader):
        outcome = run_on_database(reader.path, as_owner, partial(post_bundle, bundle=bundle))
    elif isinstance(reader, RemoteReader):
        outcome = post_bundle(reader, bundle)
    else:
        from turnscope_collector.access.local import StoreReader

        if not isinstance(reader, StoreReader):
            raise InvalidInputError("only receivers write to ClickHouse; name the one with this turn, by --url or --db")
        outcome = store_bundle(reader.store, bundle)
    if outcome.faults:
        raise InvalidInputError(outcome.faults[0].message)
    return warning


def post_bundle(remote: RemoteReader, bundle: Bundle) -> Outcome:
    body = msgspec.msgpack.encode(bundle)
    try:
        reply = remote.request("POST", "/api/import", body, {"Content-Type": "application/msgpack"})
    except UnavailableError as error:
        # It is busy or stopping. `run_on_database` retries for a while, with whoever owns the database by then.
        raise UnreachableError(str(error)) from None
    return msgspec.json.decode(reply, type=Outcome)
