"""Ships what receivers assemble to ClickHouse, and reads it there."""
