"""Changes the user's own prices. Cost is derived, so the traces that a change affects are derived again."""

from turnscope_collector.assembly.cost import own_price
from turnscope_collector.normalised.billing import OwnPrice, OwnPrices
from turnscope_collector.store.derivation.own_prices import read_own_prices, write_own_prices
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.maintenance.source import reading
from turnscope_collector.store.maintenance.tasks import Prices, Unpriced
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_schemas.errors import InvalidInputError

_LISTED = 20
_UNPRICED = f"""
    SELECT model, count(*) AS calls FROM derived.steps
    WHERE cost_usd IS NULL AND model IS NOT NULL AND coalesce(input_tokens, output_tokens) IS NOT NULL
    GROUP BY model ORDER BY calls DESC, model LIMIT {_LISTED}"""
_MODELS = "SELECT trace_key, model FROM derived.steps UNION ALL SELECT trace_key, model FROM derived.segments"


def read_prices(store: Store) -> Prices:
    with reading(store) as tables:
        return Prices(read_own_prices(tables), unpriced_models(tables))


def unpriced_models(tables: Tables) -> list[Unpriced]:
    return [Unpriced(*row) for row in tables.select(_UNPRICED)]


def change_price(store: Store, model: str, price: OwnPrice | None) -> int:
    """None removes the price. Returns how many traces there are to derive again."""

    def run(ingest: Ingest) -> int:
        before = read_own_prices(tables := ingest.tables)
        others = [each for each in before if each.model.lower() != model.lower()]
        if price is None and len(others) == len(before):
            raise InvalidInputError(f"no price is set for {model}; `turnscope prices list` shows those that are")
        after = tuple(sorted([*others, price] if price else others, key=lambda each: each.model))
        with tables.transaction():
            write_own_prices(tables, after)
            affected = _mark_stale(tables, before, after)
        store.rules = store.rules._replace(own_prices=after)
        return affected

    # So that the count includes the traces that have only just arrived.
    store.catch_up()
    return store.change(run)


def _mark_stale(tables: Tables, before: OwnPrices, after: OwnPrices) -> int:
    used = tables.select(f"SELECT DISTINCT model FROM ({_MODELS}) WHERE model IS NOT NULL")
    models = [model for (model,) in used if own_price(before, model) != own_price(after, model)]
    insert = f"""
        INSERT INTO derived.stale_traces
        SELECT trace_key FROM ({_MODELS}) WHERE list_contains(?::VARCHAR[], model) EXCEPT FROM derived.stale_traces"""
    tables.execute(insert, [models])
    [(count,)] = tables.select("SELECT count(*) FROM derived.stale_traces")
    return int(count)
