-- JSON text that many spans may repeat: a message, a system prompt, a tool's definition.
(digest UInt64, version UInt64, deleted UInt8, fragment String)
ENGINE = ReplacingMergeTree(version) ORDER BY digest
SHARD BY digest
