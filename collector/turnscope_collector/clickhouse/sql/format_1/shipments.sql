-- How large each trace was when a local database last shipped it.
(source UInt64, trace_key Int64, trace_id String, version UInt64, deleted UInt8, at_ns UInt64, span_count Int64)
ENGINE = ReplacingMergeTree(version) ORDER BY (source, trace_key, trace_id)
SHARD BY cityHash64(trace_id)
