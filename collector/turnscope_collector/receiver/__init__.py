"""OTLP over HTTP and gRPC, and the API through which other processes read."""
