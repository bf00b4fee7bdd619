-- This runs only on empty tables. The records of a format 1 file are copied into a new file.

-- A text value of over 4,000 bytes, in `facts` or `derived`, is split into texts, which are stored once. Its cell holds
-- `[size in bytes, text_key, text_key, ...]` between two chr(2), and in a derived row then its first 1,000 characters.
CREATE TABLE facts.texts (text_key BIGINT NOT NULL, digest UBIGINT NOT NULL);

CREATE TABLE facts.pieces (
    text_key BIGINT NOT NULL,
    position INTEGER NOT NULL,
    piece VARCHAR NOT NULL USING COMPRESSION zstd
);

-- About how many bytes the record comes to once it is put back together.
ALTER TABLE facts.spans ADD COLUMN size BIGINT;
ALTER TABLE facts.logs ADD COLUMN size BIGINT;

-- So that `spans` and `logs` need no join. Only then can DuckDB choose the rows before it computes their columns.
ALTER TABLE facts.spans ADD COLUMN trace_id VARCHAR;
ALTER TABLE facts.logs ADD COLUMN trace_id VARCHAR;

-- The coding assistant's session that a log record is read with. Its `trace_key` may then be the session's, not its own.
ALTER TABLE facts.logs ADD COLUMN session_id VARCHAR;

-- The traces that hold part of a coding assistant's session, by their digests. A session that has telemetry has a trace
-- of its own, listed as a member of itself, and then all its members are derived together.
CREATE TABLE facts.session_members (digest UBIGINT NOT NULL, session_digest UBIGINT NOT NULL);

-- How far each session file has been read. `digest` is of its name and first row.
CREATE TABLE meta.session_files (digest UBIGINT NOT NULL, cursor VARCHAR NOT NULL);

-- The rows of these sessions' files, up to this time, were deleted or pruned and are not imported again.
CREATE TABLE meta.removed_sessions (session_digest UBIGINT NOT NULL, until_ns UBIGINT NOT NULL);

-- Small requests that are acknowledged and not yet in `facts`. Each is the length of its MessagePack, in four bytes, and
-- then that, compressed with zstd.
CREATE TABLE meta.inbox (request BLOB NOT NULL);
