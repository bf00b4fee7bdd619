"""Sends an application's telemetry. It runs inside that application, so it loads nothing of the collector or viewer."""
