"""What a person has said of a turn or a conversation. A mark is stored as a log record, and read as a score."""
