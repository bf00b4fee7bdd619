"""A cache of what was used lately, made for looking up whole lists of keys at once."""

from collections.abc import Sequence
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """Holds two generations of at most `capacity` weight each. What is used moves to the young one.

    An exact LRU would need a Python call for each hit, and a replayed history is mostly hits.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._young: dict[Key, Value] = {}
        self._old: dict[Key, Value] = {}
        self._young_weights: dict[Key, int] = {}
        self._old_weights: dict[Key, int] = {}
        self._weight = 0

    def get(self, key: Key) -> Value | None:
        value = self._young.get(key)
        if value is None and (value := self._old.get(key)) is not None:
            self.put(key, value, self._old_weights.get(key, 1))
        return value

    def get_all(self, keys: Sequence[Key]) -> list[Value | None]:
        found = list(map(self._young.get, keys))
        if None in found and not self._old.keys().isdisjoint(keys):
            return list(map(self.get, keys))
        return found

    def put(self, key: Key, value: Value, weight: int = 1) -> None:
        if self._weight >= self._capacity:
            self._old, self._old_weights = self._young, self._young_weights
            self._young, self._young_weights, self._weight = {}, {}, 0
        self._young[key] = value
        self._weight += weight
        if weight != 1:
            self._young_weights[key] = weight
