"""What every part of turnscope agrees on: the records, the database format and the views."""
