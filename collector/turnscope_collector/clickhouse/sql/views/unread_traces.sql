SELECT * FROM $rows(unread_traces)
