"""One event counts once, however many instrumentors recorded it: nested, side by side, or in different traces."""
