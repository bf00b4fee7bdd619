-- Keyed like the segments.
(
    $owned,
    span_id Nullable(String),
    problem String
)
$by_trace
