"""Deletes one conversation, with all the text that only it used."""

from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.maintenance import removal
from turnscope_collector.store.maintenance.selection import Selection, of_conversation
from turnscope_collector.store.maintenance.source import LocalSource, reading
from turnscope_collector.store.maintenance.tasks import Counts
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables


def delete(store: Store, conversation_id: str, dry_run: bool = False) -> Counts:
    def select(tables: Tables) -> Selection:
        return of_conversation(LocalSource(tables), conversation_id, store.rules.conversation_attribute)

    if dry_run:
        with reading(store) as tables:
            return select(tables).count()

    def run(ingest: Ingest) -> Counts:
        selection = select(ingest.tables)
        counts = selection.count()
        removal.remove(ingest, selection)
        removal.sweep(ingest.tables)
        return counts

    return removal.in_transaction(store, run)
