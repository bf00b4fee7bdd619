-- `facts` is what arrived. `derived` can be made again from it.
-- A *_key is a rising number, so rows that arrived together are stored and read together.
-- A *_keys is a BIGINT[] as text: one list mostly repeats another, and only text can be compressed for that.
-- A digest is a 64-bit XXH3 hash. No table has an index: look-ups scan one integer column.

CREATE SCHEMA meta;
CREATE SCHEMA facts;
CREATE SCHEMA derived;

CREATE TABLE meta.settings (name VARCHAR NOT NULL, value VARCHAR NOT NULL);

-- Traces whose facts, turns or links changed and have not been shipped since. A version is a rising number.
CREATE TABLE meta.outbox (version BIGINT NOT NULL, trace_key BIGINT NOT NULL, trace_id VARCHAR NOT NULL);

CREATE TABLE facts.traces (
    trace_key BIGINT NOT NULL,
    digest UBIGINT NOT NULL,
    trace_id VARCHAR NOT NULL
);

-- A fragment of JSON text that many spans may repeat: a message, a system prompt, a tool's definition.
CREATE TABLE facts.contents (
    content_key BIGINT NOT NULL,
    digest UBIGINT NOT NULL,
    fragment VARCHAR NOT NULL USING COMPRESSION zstd
);

-- `attributes` and `events` are JSON with chr(1) in place of each fragment in `content_keys`, in order.
CREATE TABLE facts.spans (
    trace_key BIGINT NOT NULL,
    span_id VARCHAR NOT NULL,
    parent_span_id VARCHAR,
    name VARCHAR NOT NULL,
    kind INTEGER NOT NULL,
    start_ns UBIGINT NOT NULL,
    end_ns UBIGINT NOT NULL,
    status_code INTEGER NOT NULL,
    status_message VARCHAR NOT NULL,
    resource VARCHAR NOT NULL,
    scope VARCHAR NOT NULL,
    details VARCHAR,
    attributes VARCHAR NOT NULL USING COMPRESSION zstd,
    events VARCHAR USING COMPRESSION zstd,
    content_keys VARCHAR NOT NULL USING COMPRESSION zstd
);

-- `attributes` and `body` are stored like a span's. Records with no trace belong to the trace whose id is ''.
CREATE TABLE facts.logs (
    trace_key BIGINT NOT NULL,
    digest UBIGINT NOT NULL,
    span_id VARCHAR,
    time_ns UBIGINT NOT NULL,
    observed_ns UBIGINT NOT NULL,
    ordinal INTEGER NOT NULL,
    event_name VARCHAR NOT NULL,
    severity_number INTEGER NOT NULL,
    severity_text VARCHAR NOT NULL,
    resource VARCHAR NOT NULL,
    scope VARCHAR NOT NULL,
    details VARCHAR,
    attributes VARCHAR NOT NULL USING COMPRESSION zstd,
    body VARCHAR USING COMPRESSION zstd,
    content_keys VARCHAR NOT NULL USING COMPRESSION zstd
);

-- Traces whose derived rows are behind their facts.
CREATE TABLE derived.stale_traces (trace_key BIGINT NOT NULL);

CREATE TABLE derived.problems (trace_key BIGINT NOT NULL, span_id VARCHAR, problem VARCHAR NOT NULL);

-- Each distinct normalised message. `parts` is NULL when `text` is all there is. Otherwise it is JSON that quotes
-- `text`: `[start,length,is_string]` between two chr(1) stands for those characters, as a string or as JSON.
CREATE TABLE derived.bodies (
    body_key BIGINT NOT NULL,
    digest UBIGINT NOT NULL,
    role VARCHAR NOT NULL,
    text VARCHAR USING COMPRESSION zstd,
    reasoning VARCHAR USING COMPRESSION zstd,
    tool_requests VARCHAR USING COMPRESSION zstd,
    parts VARCHAR USING COMPRESSION zstd
);

-- One trace's share of a turn. Nearly every turn has just one. A trace that is derived again gets higher keys.
CREATE TABLE derived.segments (
    trace_key BIGINT NOT NULL,
    segment_key BIGINT NOT NULL,
    turn_digest UBIGINT NOT NULL,
    turn_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    ended_at TIMESTAMPTZ NOT NULL,
    status VARCHAR NOT NULL,
    error VARCHAR,
    conversation_name VARCHAR,
    agent_name VARCHAR,
    model VARCHAR,
    service_name VARCHAR,
    producer VARCHAR,
    hints VARCHAR,
    user_text VARCHAR USING COMPRESSION zstd,
    assistant_text VARCHAR USING COMPRESSION zstd,
    attributes VARCHAR NOT NULL USING COMPRESSION zstd,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    reasoning_tokens BIGINT,
    cost_usd DOUBLE,
    llm_call_count INTEGER NOT NULL,
    tool_call_count INTEGER NOT NULL,
    error_count INTEGER NOT NULL,
    -- What linking reads.
    stated_conversation_id VARCHAR,
    imported BOOLEAN NOT NULL,
    message_count INTEGER NOT NULL,
    step_count INTEGER NOT NULL,
    history_length INTEGER NOT NULL,
    offers UBIGINT[] NOT NULL,
    -- A UBIGINT[] as text, like a *_keys.
    seeks VARCHAR NOT NULL USING COMPRESSION zstd,
    -- What linking decides.
    conversation_id VARCHAR NOT NULL,
    forked_from VARCHAR,
    forked_at_turn_id VARCHAR,
    claim UBIGINT,
    superseded BOOLEAN NOT NULL,
    leads BOOLEAN NOT NULL,
    messages_before INTEGER NOT NULL,
    steps_before INTEGER NOT NULL
);

CREATE TABLE derived.messages (
    trace_key BIGINT NOT NULL,
    segment_key BIGINT NOT NULL,
    position INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    agent_name VARCHAR,
    run_span_id VARCHAR,
    span_id VARCHAR NOT NULL,
    body_key BIGINT NOT NULL
);

-- Agent runs, LLM calls and tool calls. Columns that a kind does not have are NULL.
CREATE TABLE derived.steps (
    trace_key BIGINT NOT NULL,
    segment_key BIGINT NOT NULL,
    kind VARCHAR NOT NULL,
    step_index INTEGER NOT NULL,
    message_position INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    agent_name VARCHAR,
    run_span_id VARCHAR,
    cause_span_id VARCHAR,
    span_id VARCHAR NOT NULL,
    parent_span_id VARCHAR,
    started_at TIMESTAMPTZ NOT NULL,
    ended_at TIMESTAMPTZ NOT NULL,
    error VARCHAR,
    agent_id VARCHAR,
    agent_version VARCHAR,
    provider VARCHAR,
    model VARCHAR,
    response_id VARCHAR,
    finish_reason VARCHAR,
    time_to_first_chunk_ms DOUBLE,
    instructions_key BIGINT,
    definitions_key BIGINT,
    context_keys VARCHAR USING COMPRESSION zstd,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    reasoning_tokens BIGINT,
    cost_usd DOUBLE,
    tool_call_id VARCHAR,
    tool_name VARCHAR,
    arguments VARCHAR,
    result VARCHAR USING COMPRESSION zstd,
    -- In place of `result`, where it is a stretch of a body's text.
    result_key BIGINT,
    result_start INTEGER,
    result_length INTEGER,
    outcome VARCHAR
);
