"""What the user has decided about how telemetry is stored and read."""

from collections.abc import Callable
from typing import NamedTuple

from turnscope_collector.decode.records import Batch
from turnscope_collector.normalised.billing import OwnPrices


class Rules(NamedTuple):
    """Picklable, because large requests are prepared in other processes."""

    scrub: Callable[[Batch], Batch] | None = None
    """Sees every piece of every request before anything else does."""
    conversation_attribute: str | None = None
    """The application's own name for a conversation id. The database remembers it: None keeps it, and "" clears it."""
    own_prices: OwnPrices = ()
    """Always those that the database remembers."""


NO_RULES = Rules()
