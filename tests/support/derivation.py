"""What some recordings derive to, as one digest for each view."""

import hashlib
import json
from datetime import datetime
from pathlib import Path

from tests.support.recordings import batches
from turnscope_collector.decode.records import Batch
from turnscope_schemas.catalog import VIEWS

RECORD = Path(__file__).parents[1] / "schemas" / "formats" / "derivation.json"


def derived_digests(database, recordings):
    database.store.add(Batch.joined(batch for name in recordings for batch in batches(name)))
    return {view: _digest(database.rows(f"FROM {view}")) for view in VIEWS if view not in ("spans", "logs")}


def _digest(rows):
    lines = sorted(json.dumps({name: _portable(value) for name, value in row.items()}, default=str) for row in rows)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _portable(value):
    """The same in any time zone, and in whatever order a sum was taken."""
    if isinstance(value, datetime):
        return value.timestamp()
    return f"{value:.9g}" if isinstance(value, float) else value
