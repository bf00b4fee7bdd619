"""Records the turns of this process without a receiver, for tests and replays."""
