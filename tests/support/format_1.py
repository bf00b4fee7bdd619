"""Writes spans to a database as format 1 stored them, with a long value in one cell."""

import json

import duckdb
import pyarrow as pa

from turnscope_collector.store.database import LAYOUT
from turnscope_schemas.format import MIGRATIONS


def write_format_1(path, spans):
    """`spans` are decoded ones, with no events. Nothing is derived, as in a file that is behind."""
    traces, contents, rows = {}, {}, []
    for span in spans:
        keys, members = [], []
        for name, value in span.attributes.items():
            text = json.dumps(value, ensure_ascii=False)
            if isinstance(value, str) and len(value) >= 128:
                keys.append(contents.setdefault(text[1:-1], len(contents) + 1))
                text = '"\x01"'
            members.append(f"{json.dumps(name)}:{text}")
        own = [span.span_id, span.parent_span_id, span.name, span.kind, span.start_ns, span.end_ns, span.status_code]
        rest = [span.status_message, span.origin.resource_json, span.origin.scope_json, None]
        key = traces.setdefault(span.trace_id, len(traces) + 1)
        rows.append([key, *own, *rest, f"{{{','.join(members)}}}", None, str(keys)])
    tables = {
        "meta.settings": [["format_version", "1"], ["derivation", "1"]],
        "facts.traces": [[key, key, trace_id] for trace_id, key in traces.items()],
        "facts.contents": [[key, key, fragment] for fragment, key in contents.items()],
        "facts.spans": rows,
    }
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{path}' AS old ({LAYOUT}); USE old; {MIGRATIONS[0]}")
        for table, values in tables.items():
            columns = {str(place): list(column) for place, column in enumerate(zip(*values, strict=True))}
            connection.from_arrow(pa.table(columns)).insert_into(table)
