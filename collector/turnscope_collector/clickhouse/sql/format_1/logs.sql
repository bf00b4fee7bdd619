-- `at_ns` is the record's time, else the time it was observed. The templates are like a span's.
(
    $owned,
    span_id Nullable(String),
    time_ns UInt64,
    observed_ns UInt64,
    ordinal Int32,
    event_name Nullable(String),
    severity_number Int32,
    severity_text Nullable(String),
    service_name Nullable(String),
    attributes_template String,
    body_template String,
    digests Array(UInt64),
    resource String,
    scope String,
    details String,
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
$by_trace
