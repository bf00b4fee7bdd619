"""Gemini CLI."""

from turnscope_collector.dialects.assistants.assistant import Assistant
from turnscope_collector.dialects.assistants.gemini_cli.common import failure_in
from turnscope_collector.dialects.assistants.gemini_cli.files import FILES
from turnscope_collector.dialects.assistants.gemini_cli.telemetry import TELEMETRY

ASSISTANT = Assistant("gemini-cli", "gcp.gen_ai", TELEMETRY, FILES, failure_in)
