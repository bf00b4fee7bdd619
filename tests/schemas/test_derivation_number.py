import json
from contextlib import closing

from tests.support.database import Database
from tests.support.derivation import RECORD, derived_digests
from tests.support.otlp import turn
from turnscope_schemas import format


def test_the_rules_have_not_changed_unnoticed(db):
    record = json.loads(RECORD.read_bytes())
    digests = derived_digests(db, record["recordings"])
    assert (format.DERIVATION, digests) == (
        record["derivation"],
        record["digests"],
    ), (
        "The samples derive to other rows now. If this DERIVATION has been released, raise it, so that stored turns are"
        " derived again. Then run `python -m scripts.record_derivation`."
    )


def test_raising_it_derives_everything_again_and_leaks_nothing(db, monkeypatch):
    def counts(database):
        tables = database.column("SELECT schema_name || '.' || table_name FROM duckdb_tables() ORDER BY 1")
        return {table: database.value(f"SELECT count(*) FROM {table}") for table in tables}

    db.send(turn("turn", 0, [], "Hi", "Yes " * 5000))
    before = counts(db), db.views()
    db.store.change(
        lambda ingest: ingest.tables.execute("UPDATE derived.segments SET user_text = 'wrong', input_tokens = 0")
    )
    db.close()
    monkeypatch.setattr(format, "DERIVATION", format.DERIVATION + 1)
    with closing(Database(db.path)) as newer:
        assert (counts(newer), newer.views()) == before
