"""A pure function from what assembly found out about segments to the conversations they belong to.

Turns are taken in order of their start, and each looks only at earlier ones. So the outcome is the same for any order
of arrival, and a change can only affect turns that started later.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from msgspec import Struct

Order = tuple[int, int, int]


class Linkable(Struct, gc=False):
    """The columns of a segment that linking reads."""

    segment_key: int
    turn_digest: int
    turn_id: str
    trace_id: str
    span_id: str
    started_us: int
    status: str
    stated_conversation_id: str | None
    stated_forked_from: str | None
    stated_forked_at_turn_id: str | None
    imported: bool
    is_copy: bool
    message_count: int
    step_count: int
    history_length: int
    offers: list[int]
    seeks: list[int]


class Linkage(NamedTuple):
    """The columns that linking decides."""

    conversation_id: str
    forked_from: str | None
    forked_at_turn_id: str | None
    claim: int | None
    """Marks the offer that a turn with no conversation id took up, so that a twin takes another."""
    superseded: bool
    leads: bool
    """The segment that stands for its turn."""
    messages_before: int
    steps_before: int


class Offer(NamedTuple):
    """A settled turn that others may continue."""

    order: Order
    key: int
    turn_digest: int
    turn_id: str
    conversation_id: str
    is_claimed: bool = False


def order_of(started_us: int, history_length: int, turn_digest: int) -> Order:
    return started_us, history_length, turn_digest >> 32


def link(segments: Iterable[Linkable], settled: Iterable[Offer] = ()) -> dict[int, Linkage]:
    """Link these segments, given what the turns outside them offer. A turn's segments must all be among them."""
    by_turn: dict[int, list[Linkable]] = defaultdict(list)
    for segment in segments:
        by_turn[segment.turn_digest].append(segment)
    waiting = sorted(settled)
    market = _Market()
    links: dict[int, Linkage] = {}
    for order, shares in sorted([_turn(shares) for shares in by_turn.values()], key=lambda turn: turn[0]):
        while waiting and waiting[0].order < order:
            market.add(heappop(waiting))
        decided = _decide(shares, market)
        lead = next((share for share in shares if share.status != "incomplete"), shares[0])
        for segment in by_turn[lead.turn_digest]:
            links[segment.segment_key] = Linkage(decided[0], None, None, None, True, False, 0, 0)
        messages = steps = 0
        for share in shares:
            links[share.segment_key] = Linkage(*decided, False, share is lead, messages, steps)
            messages, steps = messages + share.message_count, steps + share.step_count
            for key in share.offers:
                heappush(waiting, Offer(_order(share), key, lead.turn_digest, lead.turn_id, decided[0]))
    return links


def _order(segment: Linkable) -> Order:
    return order_of(segment.started_us, segment.history_length, segment.turn_digest)


def _turn(segments: list[Linkable]) -> tuple[Order, list[Linkable]]:
    """A turn's place in time, and the segments that count: an imported history or a copy yields to the rest."""
    if len(segments) > 1:
        segments = sorted(segments, key=lambda segment: (_order(segment), segment.trace_id, segment.span_id))
        segments = [segment for segment in segments if not (segment.imported or segment.is_copy)] or segments[:1]
    return _order(segments[0]), segments


def _decide(shares: Sequence[Linkable], market: "_Market") -> tuple[str, str | None, str | None, int | None]:
    first = shares[0]
    stated = next((share.stated_conversation_id for share in shares if share.stated_conversation_id), None)
    if stated and first.stated_forked_from not in (None, stated):
        return stated, first.stated_forked_from, first.stated_forked_at_turn_id, None
    key = market.best(first.seeks)
    if key is None:
        return stated or f"{first.turn_digest:016x}", None, None, None
    if stated:
        parent = market.latest(key)
        is_fork = parent.conversation_id != stated
        return (stated, parent.conversation_id, parent.turn_id, None) if is_fork else (stated, None, None, None)
    # A turn that failed is usually tried again from the same history, so it leaves the offer open.
    parent, is_taken = market.unclaimed(key, take=shares[-1].status != "error")
    return parent.conversation_id, None, None, parent.turn_digest ^ key if is_taken else None


class _Market:
    """The offers made so far. Conversations that went exactly alike offer the same key, and each gets one taker."""

    def __init__(self) -> None:
        self._latest: dict[int, Offer] = {}
        self._unclaimed: dict[int, list[Offer]] = defaultdict(list)

    def add(self, offer: Offer) -> None:
        self._latest[offer.key] = offer
        if not offer.is_claimed:
            self._unclaimed[offer.key].append(offer)

    def best(self, seeks: list[int]) -> int | None:
        return next(filter(self._latest.__contains__, seeks), None)

    def latest(self, key: int) -> Offer:
        return self._latest[key]

    def unclaimed(self, key: int, take: bool) -> tuple[Offer, bool]:
        if not (offers := self._unclaimed[key]):
            return self._latest[key], False
        return (offers.pop(), True) if take else (offers[-1], False)
