"""Cuts a stream of items into lists."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def in_batches(items: Iterable[Item], size: int, weigh: Callable[[Item], int] = lambda _: 1) -> Iterator[list[Item]]:
    """Each batch ends with the item that brings its weight to `size`."""
    batch, weight = [], 0
    for item in items:
        batch.append(item)
        if (weight := weight + weigh(item)) >= size:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
