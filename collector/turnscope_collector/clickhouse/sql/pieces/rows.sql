-- The rows of one of the declared tables that count.
(SELECT $columns($argument) FROM $db.stored_$argument FINAL WHERE deleted = 0)
