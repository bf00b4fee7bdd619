"""Deletes one conversation, with all the text that only it used."""

from turnscope_collector import jsontext
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.maintenance import removal
from turnscope_collector.store.maintenance.reading import reading
from turnscope_collector.store.maintenance.selection import UNTRACED, Selection, of_conversations, shares
from turnscope_collector.store.maintenance.tasks import Amount, Removal
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables, among
from turnscope_schemas.attributes import CONVERSATION_ID

_LABEL = f'"{CONVERSATION_ID}":'


def delete(store: Store, conversation_id: str, dry_run: bool = False) -> Removal:
    if dry_run:
        with reading(store) as tables:
            return Removal(_selection(tables, conversation_id).amount(tables))

    def run(ingest: Ingest) -> Amount:
        removal.catch_up(ingest)
        with ingest.transaction() as memory:
            selection = _selection(ingest.tables, conversation_id)
            amount = selection.amount(ingest.tables)
            removal.remove(ingest.tables, memory, selection)
            removal.sweep(ingest.tables)
        return amount

    store.catch_up()
    return Removal(store.change(run))


def _selection(tables: Tables, conversation_id: str) -> Selection:
    """Its turns, and what is labelled with its id outside any turn: a moderation request, say, or a log line."""
    label = (_LABEL + jsontext.encode(conversation_id).decode()).replace("'", "''")
    is_labelled = f"contains(attributes, '{label}')"
    selection = of_conversations(tables, [conversation_id], is_labelled)
    spanless = tables.select(f"""
        SELECT trace_key FROM facts.logs ANTI JOIN facts.spans USING (trace_key)
        WHERE contains(attributes, '{_LABEL}') AND trace_key NOT IN ({UNTRACED})
        GROUP BY trace_key HAVING bool_and({is_labelled})""")
    turnless = tables.select(
        f"SELECT DISTINCT trace_key FROM facts.spans ANTI JOIN derived.segments USING (trace_key) WHERE {is_labelled}"
    )
    marks = tables.select(f"""
        SELECT trace_key, span_id, {is_labelled} FROM facts.spans
        WHERE trace_key {among([key for (key,) in turnless])} AND contains(attributes, '{_LABEL}')""")
    shared = {key for key, _, goes in marks if not goes}
    return selection._replace(
        whole_traces=selection.whole_traces | ({key for (key,) in turnless + spanless} - shared),
        shares=selection.shares | shares(tables, [mark for mark in marks if mark[0] in shared]),
        untraced_logs=is_labelled,
    )
