-- A table of `TRACE_ROWS`, before its declared columns are added.
($owned)
$by_trace
