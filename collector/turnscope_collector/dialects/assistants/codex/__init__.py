"""Codex."""

from turnscope_collector.dialects.assistants.assistant import Assistant
from turnscope_collector.dialects.assistants.codex.common import failure_in
from turnscope_collector.dialects.assistants.codex.files import FILES
from turnscope_collector.dialects.assistants.codex.telemetry import TELEMETRY

ASSISTANT = Assistant("codex", "openai", TELEMETRY, FILES, failure_in)
