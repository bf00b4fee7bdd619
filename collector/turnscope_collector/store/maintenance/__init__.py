"""Status, deleting, retention, backups and rebuilding."""
