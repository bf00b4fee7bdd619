"""Switches kinds of finding off and on. Their rules still run, so switching one on again shows the past too."""

from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.store import Store
from turnscope_schemas.findings import KINDS, SWITCHED_OFF_SETTING
from turnscope_schemas.format import read_setting, write_setting


def switch(store: Store, off: list[str], on: list[str]) -> list[str]:
    """Returns the kinds that are now off."""

    def run(ingest: Ingest) -> list[str]:
        connection = ingest.tables.connection
        before = (read_setting(connection, SWITCHED_OFF_SETTING) or "").split(",")
        hidden = [kind for kind in KINDS if kind in (*before, *off) and kind not in on]
        with ingest.tables.transaction():
            write_setting(connection, SWITCHED_OFF_SETTING, ",".join(hidden))
        return hidden

    return store.change(run)
