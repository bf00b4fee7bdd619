"""`turnscope mark`."""

from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.maintenance import Url, say
from turnscope.cli.output import tell
from turnscope.cli.reading import complete_id, exit_codes
from turnscope_reader.formatting import dotted


def mark(
    id: Annotated[
        str,
        typer.Argument(help="A conversation's id or a unique end of it, or a turn's id.", autocompletion=complete_id),
    ],
    turn: Annotated[
        str | None, options.option("--turn", "Mark this turn: its number (-1 is the last) or id.", metavar="TURN")
    ] = None,
    good: Annotated[bool, options.option("--good", "It was good.")] = False,
    bad: Annotated[bool, options.option("--bad", "It was bad.")] = False,
    note: Annotated[str | None, options.option("--note", "Say why. Blank text removes it.", metavar="TEXT")] = None,
    tag: Annotated[list[str] | None, options.option("--tag", "Add a tag. Repeatable.", metavar="TAG")] = None,
    expected: Annotated[
        str | None, options.option("--expected", "The answer that should have been given.", metavar="TEXT")
    ] = None,
    clear: Annotated[bool, options.option("--clear", "Remove the mark, before any other option applies.")] = False,
    db: options.Database = None,
    url: Url = None,
    demo: options.Demo = False,
) -> None:
    """Mark a turn or a conversation as good or bad.

    What is not given stays as it was.
    """
    if good and bad:
        raise typer.BadParameter("give --good or --bad, not both")
    if not (good or bad or tag or clear) and note is None and expected is None:
        raise typer.BadParameter("give --good, --bad, --note, --tag, --expected or --clear")

    from turnscope.marking import mark_one
    from turnscope_reader.marks.mark import change

    wanted = change("good" if good else "bad" if bad else None, note, tag or (), expected, clear)
    with exit_codes():
        name, stored = mark_one(
            options.reader_for(db, url, None, demo), id, turn, wanted, lambda text: tell(f"Warning: {text}")
        )
    tags = " ".join(f"#{each}" for each in stored.tags)
    parts = dotted(stored.label, tags, stored.note and "a note", stored.expected and "an expected answer")
    say(f"Marked {name}: {parts}" if stored else f"There is no mark on {name} now.")
