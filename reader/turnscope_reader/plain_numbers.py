"""DuckDB's `sum()` of whole numbers is a 128-bit decimal in Arrow, which pandas holds as objects and cannot plot."""

import pyarrow as pa


def with_plain_numbers(table: pa.Table) -> pa.Table:
    """Decimals become 64-bit integers if they are whole and fit, and floats otherwise."""
    for place, column in enumerate(table.columns):
        if (plain := _plain(column.type, pa.int64())) != column.type:
            try:
                converted = column.cast(plain)
            except pa.ArrowInvalid:
                converted = column.cast(_plain(column.type, pa.float64()))
            table = table.set_column(place, table.column_names[place], converted)
    return table


def _plain(kind: pa.DataType, whole: pa.DataType) -> pa.DataType:
    if pa.types.is_decimal(kind):
        return pa.float64() if kind.scale else whole
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_plain(kind.value_type, whole)))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type, whole)) for field in kind])
    return kind
