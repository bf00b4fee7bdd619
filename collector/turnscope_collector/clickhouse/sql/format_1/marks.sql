(name String, value UInt64)
ENGINE = ReplacingMergeTree(value) ORDER BY name
SHARD BY cityHash64(name)
