"""Claude Code."""

from turnscope_collector.dialects.assistants.assistant import Assistant
from turnscope_collector.dialects.assistants.claude_code.files import FILES
from turnscope_collector.dialects.assistants.claude_code.telemetry import TELEMETRY

ASSISTANT = Assistant("claude-code", "anthropic", TELEMETRY, FILES)
