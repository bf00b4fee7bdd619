ENGINE = ReplacingMergeTree(version)
-- By week.
PARTITION BY intDiv(at_ns, 604800000000000)
ORDER BY (at_ns, trace_id, slot)
SHARD BY cityHash64(trace_id)
