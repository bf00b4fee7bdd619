"""What a call's price depends on, besides its model and its usage."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

MAX_PRICE = 1_000_000

_Dollars = Annotated[float, Meta(ge=0, le=MAX_PRICE)]


class Billing(NamedTuple):
    host: str | None = None
    port: int | None = None
    service_tier: str | None = None
    speed: str | None = None
    tokens: Mapping[str, int] = {}
    """Parts of the usage that have rates of their own, by genai-prices' names for them, such as `input_audio`."""

    def completed(self, other: "Billing") -> "Billing":
        """With what only another record of the same call knows."""
        return Billing._make(ours or theirs for ours, theirs in zip(self, other, strict=True))


NO_BILLING = Billing()


class OwnPrice(Struct, frozen=True):
    """A price that the user set, in dollars for a million tokens. A cache price that is not set is that of input."""

    model: Annotated[str, Meta(min_length=1, max_length=500)]
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None


OwnPrices = tuple[OwnPrice, ...]
