"""The way in: OTLP is decoded, read by a dialect, assembled into turns, linked and stored."""
