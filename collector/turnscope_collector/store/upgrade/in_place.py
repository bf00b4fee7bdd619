"""Brings a database's tables, views and derived rows up to this release, within its own file."""

from turnscope_collector.store.columns import create_derived_tables
from turnscope_collector.store.database import Connection
from turnscope_collector.store.derivation.own_prices import read_own_prices
from turnscope_collector.store.derivation.staleness import mark_all_stale
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.tables import Tables
from turnscope_schemas import format


def is_ready(connection: Connection) -> bool:
    """Whether a database can be read as it is, with no upgrade or derivation pending."""
    return (
        format.is_current(connection, create_derived_tables())
        and format.read_setting(connection, "derivation") == str(format.DERIVATION)
        and not connection.execute("SELECT 1 FROM meta.inbox LIMIT 1").fetchall()
        and not connection.execute("FROM derived.stale_traces LIMIT 1").fetchall()
        and not connection.execute("FROM derived.stale_conversations LIMIT 1").fetchall()
    )


def bring_up_to_date(tables: Tables, rules: Rules) -> Rules:
    """Returns the rules with what the database remembers filled in."""
    format.upgrade(tables.connection, create_derived_tables())
    stored = {name: format.read_setting(tables.connection, name) for name in ("derivation", "conversation_attribute")}
    attribute = (
        stored["conversation_attribute"] if rules.conversation_attribute is None else rules.conversation_attribute
    )
    wanted = {"derivation": str(format.DERIVATION), "conversation_attribute": attribute or ""}
    if stored != wanted:
        with tables.transaction():
            tables.execute(create_derived_tables())
            tables.sweep_pieces()
            mark_all_stale(tables)
            for name, value in wanted.items():
                format.write_setting(tables.connection, name, value)
    return rules._replace(conversation_attribute=attribute, own_prices=read_own_prices(tables))
