"""Looks behind the views."""

from turnscope_schemas.format import write_setting


def tables(db):
    return db.column("SELECT schema_name || '.' || table_name FROM duckdb_tables() ORDER BY 1")


def tables_holding(db, text):
    return [
        name for name in tables(db) if db.value(f"SELECT count(*) FROM {name} t WHERE contains(t::VARCHAR, ?)", text)
    ]


def filled_tables(db):
    return [name for name in tables_holding(db, "") if not name.startswith("meta.")]


def turn_on_outbox(db):
    db.store.catch_up()
    db.store.run(lambda tables: write_setting(tables.connection, "outbox", "on"))


def outbox(db):
    return set(db.column("SELECT trace_id FROM meta.outbox"))
