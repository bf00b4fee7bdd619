-- Each distinct message that an LLM call was given. The role comes first, so that prompts are found without the rest.
(
    role String,
    digest UInt64,
    version UInt64,
    deleted UInt8,
    text Nullable(String),
    reasoning Nullable(String),
    stored_parts Nullable(String)
)
ENGINE = ReplacingMergeTree(version) ORDER BY (role, digest)
SHARD BY digest
