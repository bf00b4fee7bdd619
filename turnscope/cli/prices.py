"""`turnscope prices`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from turnscope.cli import maintenance, options
from turnscope.cli.output import emit, tell
from turnscope.cli.rebuild import derive_again
from turnscope.cli.status import Format, unpriced_lines
from turnscope_reader.formatting import plural
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.text import one_line

if TYPE_CHECKING:
    from turnscope_collector.normalised.billing import OwnPrice

prices = typer.Typer(
    help="Set prices of your own, for old data and new alike.", no_args_is_help=True, rich_markup_mode=None
)

Model = Annotated[str, typer.Argument(help="The model's name, in which * stands for any text.", metavar="MODEL")]

_HEADINGS = ("Input", "Output", "Cache read", "Cache write")


def _dollars(flag: str, tokens: str, **settings: Any) -> Any:
    return typer.Option(flag, help=f"Dollars for a million {tokens}.", metavar="USD", **settings)


@prices.command("set")
def set_(
    model: Model,
    input: Annotated[float, _dollars("--input", "input tokens")],
    output: Annotated[float, _dollars("--output", "output tokens")],
    cache_read: Annotated[
        float | None, _dollars("--cache-read", "tokens read from the cache", show_default="as --input")
    ] = None,
    cache_write: Annotated[
        float | None, _dollars("--cache-write", "tokens written to the cache", show_default="as --input")
    ] = None,
    db: options.Database = None,
    url: maintenance.Url = None,
) -> None:
    """Set a model's price. It replaces both the bundled list's and the sender's figure."""
    from turnscope_collector.normalised.billing import MAX_PRICE, OwnPrice
    from turnscope_collector.store.maintenance.tasks import SetPrice

    rates = (input, output, cache_read, cache_write)
    if not all(rate is None or 0 <= rate <= MAX_PRICE for rate in rates):
        raise InvalidInputError(f"a price is a number of dollars from 0 to {MAX_PRICE:,}")
    if not (model := one_line(model).strip()):
        raise InvalidInputError("give the model's name")
    traces = derive_again(maintenance.Target(db, url, may_be_new=True), SetPrice(OwnPrice(model, *rates)))
    maintenance.say(f"Set the price of {model}. {_repriced(traces)}")


@prices.command()
def remove(model: Model, db: options.Database = None, url: maintenance.Url = None) -> None:
    """Remove a price that you set."""
    from turnscope_collector.store.maintenance.tasks import RemovePrice

    traces = derive_again(maintenance.Target(db, url), RemovePrice(model := one_line(model).strip()))
    maintenance.say(f"Removed the price of {model}. {_repriced(traces)}")


@prices.command("list")
def list_(
    format: Annotated[Format, options.option("--format", "How to write it.", case_sensitive=False)] = Format.TABLE,
    db: options.Database = None,
    url: options.Url = None,
) -> None:
    """List the prices that you set, and name the models that have none."""
    import msgspec

    from turnscope_collector.store.maintenance.tasks import GetPrices

    found = maintenance.Target(db, url).perform(GetPrices())
    if format is Format.JSON:
        emit(json.dumps(msgspec.to_builtins(found.own), indent=2).encode() + b"\n")
    elif found.own:
        width = max(len("Model"), *(len(each.model) for each in found.own))
        for model, *cells in [("Model", *_HEADINGS), *map(_cells, found.own)]:
            maintenance.say(model.ljust(width) + "".join(f"  {cell:>11}" for cell in cells))
    else:
        tell("You have set no prices.")
    for line in unpriced_lines(found.unpriced):
        tell(one_line(line))


def _cells(price: "OwnPrice") -> tuple[str, ...]:
    rates = (price.input, price.output, price.cache_read, price.cache_write)
    return price.model, *("as input" if rate is None else f"${rate:.12g}" for rate in rates)


def _repriced(traces: int) -> str:
    return f"Priced {plural(traces, 'trace')} again." if traces else "It changes no call that is stored."
