-- What every row that belongs to a trace has. The first three are its key, and come from the data alone.
-- The row with the highest version counts, unless it is a tombstone: one that is `deleted`.
at_ns UInt64,
trace_id String,
slot UInt64,
version UInt64,
deleted UInt8
