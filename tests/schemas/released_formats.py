"""What a stored database must show under every later release: its facts, and the plainest things derived from them."""

import hashlib
import json
import lzma
from pathlib import Path

import duckdb

FORMATS = Path(__file__).parent / "formats"

_QUERIES = {
    "conversations": "SELECT conversation_id, turn_count, forked_from FROM conversations",
    "turns": "SELECT conversation_id, turn_index, user_text, input_tokens, output_tokens, llm_call_count FROM turns",
    "spans": "SELECT trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes FROM spans",
    "logs": "SELECT trace_id, span_id, time_ns, body FROM logs",
}


def unpack(version, path):
    path.write_bytes(lzma.decompress((FORMATS / f"{version}.xz").read_bytes()))


def alter(path, statements):
    """Leaves the change in the write-ahead log, which a careless opening would fold into the file."""
    with duckdb.connect(path) as connection:
        connection.execute(f"PRAGMA disable_checkpoint_on_shutdown; {statements}")


def lasting_answers(database):
    answers = {name: list(map(list, database.tuples(query))) for name, query in _QUERIES.items()}
    for row in answers["spans"] + answers["logs"]:
        canonical = json.dumps(json.loads(row[-1] or "null"), sort_keys=True)
        row[-1] = hashlib.sha256(canonical.encode()).hexdigest()[:16]
    return {name: sorted(rows, key=repr) for name, rows in answers.items()}
