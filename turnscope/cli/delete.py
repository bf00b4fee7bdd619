"""`turnscope delete`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from turnscope.cli import maintenance, options
from turnscope.cli.reading import complete_id, exit_codes
from turnscope_schemas.errors import InvalidInputError, NotFoundError, UnavailableError
from turnscope_schemas.reader import Reader


def delete(
    identifier: Annotated[
        str,
        typer.Argument(
            metavar="ID", help="A conversation's id, or its last 8 or more characters.", autocompletion=complete_id
        ),
    ],
    yes: maintenance.Yes = False,
    db: options.Database = None,
    url: maintenance.Url = None,
    clickhouse: maintenance.ClickHouse = None,
) -> None:
    """Delete a conversation, with all the text that only it used."""
    from turnscope_collector.store.maintenance.tasks import Counts, Delete

    remove: Callable[[str, bool], Counts]
    target = None
    if clickhouse and not url:
        from turnscope_collector.clickhouse.maintenance import delete_conversation

        place, remove = "ClickHouse", partial(delete_conversation, clickhouse)
    else:
        target = maintenance.Target(db, url)
        place, remove = str(target), lambda name, dry_run: target.perform(Delete(name, dry_run))

    with exit_codes():
        try:
            conversation_id = _conversation_id(options.reader_for(db, url, clickhouse), identifier)
        except (NotFoundError, UnavailableError):
            # Spans and log records can carry an id that has no turns, or whose turns cannot be derived.
            if remove(identifier, True) == Counts():
                raise
            conversation_id = identifier
    if not yes:
        counts = remove(conversation_id, True)
        maintenance.confirm(f"Delete {conversation_id} from {place} for good ({maintenance.describe(counts)})?", yes)
    maintenance.say(f"Deleted {conversation_id}: {maintenance.describe(remove(conversation_id, False))}.")
    if target:
        target.warn_of_originals()


def _conversation_id(reader: Reader, identifier: str) -> str:
    from turnscope_reader.ids import LONG_ENDING, find

    found = find(reader, identifier, LONG_ENDING)
    if found.turn_id:
        raise InvalidInputError(
            f"{identifier} names a turn or a trace, and only whole conversations can be deleted; "
            f"it belongs to the conversation {found.conversation_id}"
        )
    return found.conversation_id
