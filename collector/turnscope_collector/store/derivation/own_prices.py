"""The user's own prices, which the database keeps among its settings."""

import msgspec

from turnscope_collector import jsontext
from turnscope_collector.normalised.billing import OwnPrices
from turnscope_collector.store.tables import Tables
from turnscope_schemas.format import read_setting, write_setting

_SETTING = "prices"


def read_own_prices(tables: Tables) -> OwnPrices:
    return msgspec.json.decode(read_setting(tables.connection, _SETTING) or "[]", type=OwnPrices)


def write_own_prices(tables: Tables, prices: OwnPrices) -> None:
    write_setting(tables.connection, _SETTING, jsontext.dumps(prices))
