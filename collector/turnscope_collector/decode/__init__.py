"""Every encoding of OTLP becomes the same spans and log records. Nothing here knows of GenAI."""
