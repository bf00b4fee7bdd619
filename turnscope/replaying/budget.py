"""Adds up what a replay's LLM calls cost as they end, by the rules that the database prices them with."""

from contextlib import closing
from pathlib import Path

import msgspec
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan

from turnscope.replaying.outcomes import OverBudgetError
from turnscope_collector.access.by_path import PathReader, run_on_database
from turnscope_collector.access.local import StoreReader
from turnscope_collector.access.remote import RemoteReader
from turnscope_collector.assembly.cost import cost_of
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.normalised.billing import OwnPrices
from turnscope_collector.normalised.step import Kind
from turnscope_collector.store.derivation.own_prices import read_own_prices
from turnscope_collector.store.maintenance.tasks import GetPrices
from turnscope_collector.store.store import Store
from turnscope_reader import formatting
from turnscope_schemas.reader import Reader


def own_prices(reader: Reader) -> OwnPrices:
    """Those of the database that a reader reads, whether or not a receiver owns it."""

    def as_owner(path: Path) -> OwnPrices:
        with closing(Store(path)) as store:
            return store.run(read_own_prices)

    def through_owner(remote: RemoteReader) -> OwnPrices:
        reply = remote.request("POST", f"/api{GetPrices.route()}", b"{}", {"Content-Type": "application/json"})
        return tuple(msgspec.json.decode(reply, type=GetPrices.reply).own)

    if isinstance(reader, PathReader):
        return run_on_database(reader.path, as_owner, through_owner)
    if isinstance(reader, RemoteReader):
        return through_owner(reader)
    return reader.store.run(read_own_prices) if isinstance(reader, StoreReader) else ()


class Budget:
    def __init__(self, limit: float | None, own_prices: OwnPrices = ()) -> None:
        self._limit = limit
        self._own_prices = own_prices
        self._costs: list[float] = []
        self._unpriced_model: str | None = None

    def add(self, span: ReadableSpan) -> None:
        if self._limit is None:
            return
        for step in map(read_step, decode_protobuf(encode_spans([span]).SerializeToString(), "traces").spans):
            step.own_prices = self._own_prices
            if step.kind is Kind.LLM and (cost := cost_of(step, step.usage)) is not None:
                self._costs.append(cost)
            elif step.kind is Kind.LLM and any(step.usage):
                self._unpriced_model = step.model or "a model"

    def check(self, expected: float = 0) -> None:
        """Raises unless there is money left, with room for what is `expected` to be spent."""
        if self._limit is None:
            return
        if self._unpriced_model:
            raise OverBudgetError(f"the budget cannot be kept, because {self._unpriced_model} has no known price")
        if (spent := sum(self._costs)) >= self._limit or spent + expected > self._limit:
            limit = formatting.cost(self._limit)
            raise OverBudgetError(f"the budget of {limit} leaves no room for more, with {formatting.cost(spent)} spent")
