"""Limits the SQL functions, such as `repeat`, whose result is as large as an argument says.

DuckDB counts such a value against no memory limit, and cannot be interrupted while it makes one. So a query that names
one of them gets a macro of that name, which checks the size first.
"""

MAX_GENERATED = 10_000_000

_SPAN = "abs(try_cast({}::VARCHAR AS DOUBLE) - try_cast({}::VARCHAR AS DOUBLE))"
_SERIES = {
    "a": "a",
    "a, b": _SPAN.format("a", "b"),
    "a, b, c": _SPAN.format("a", "b") + " / abs(try_cast(c::VARCHAR AS DOUBLE))",
}
_RESIZED = {"a, b": "b", "a, b, c": "b"}
_SIZES = {
    "repeat": {"a, b": "len(a::VARCHAR) * b::DOUBLE"},
    "lpad": {"a, b, c": "b"},
    "rpad": {"a, b, c": "b"},
    "list_resize": _RESIZED,
    "array_resize": _RESIZED,
    "range": _SERIES,
    "generate_series": _SERIES,
}


def guard_for(function: str) -> str | None:
    """The statement that puts a guard before the function, for one connection, if it needs one."""
    if function not in _SIZES:
        return None
    refusal = f"error('{function}() would pass the limit of {MAX_GENERATED:,} items or characters in one value')"
    forms = [
        f"({names}) AS system.main.{function}(CASE WHEN {size} > {MAX_GENERATED} THEN {refusal} ELSE a END{names[1:]})"
        for names, size in _SIZES[function].items()
    ]
    return f'CREATE TEMP MACRO "{function}" {", ".join(forms)}'
