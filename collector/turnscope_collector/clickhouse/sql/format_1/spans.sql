-- `at_ns` is the start. The templates are JSON with \x01 in place of each fragment in `digests`, in order.
(
    $owned,
    span_id String,
    parent_span_id Nullable(String),
    name String,
    kind_code Int32,
    end_ns UInt64,
    status_code Int32,
    status_message Nullable(String),
    service_name Nullable(String),
    attributes_template String,
    events_template String,
    digests Array(UInt64),
    resource String,
    scope String,
    details String,
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
$by_trace
