"""Sets ClickHouse's views beside DuckDB's."""

from datetime import UTC, datetime

from tests.support.database import Reading
from turnscope_collector.clickhouse.reader import ClickHouseReader
from turnscope_schemas.catalog import VIEWS


def reading(url):
    return Reading(ClickHouseReader(url))


def comparable(value):
    """Floats are summed in another order, so their last digits are left out."""
    match value:
        case dict():
            return {name: comparable(each) for name, each in value.items()}
        case list() | tuple():
            return [*map(comparable, value)]
        case float():
            return float(f"{value:.9g}")
        case datetime():
            return value.astimezone(UTC).isoformat()
    return value


def rows_of(source, view, ignoring=()):
    rows = [{name: row[name] for name in row if name not in ignoring} for row in source.rows(f"SELECT * FROM {view}")]
    return sorted(comparable(rows), key=repr)


def assert_same_views(url, local, ignoring=()):
    cluster = reading(url)
    for view in VIEWS:
        query = f"SELECT * FROM {view} LIMIT 0"
        assert cluster.reader.sql(query).column_names == local.reader.sql(query).column_names
        found, wanted = rows_of(cluster, view, ignoring), rows_of(local, view, ignoring)
        for found_row, wanted_row in zip(found, wanted, strict=False):
            unlike = {name: (found_row[name], each) for name, each in wanted_row.items() if found_row[name] != each}
            assert not unlike, f"{view}: {unlike} in {wanted_row}"
        assert len(found) == len(wanted), f"{view} has {len(found)} rows, not {len(wanted)}"
