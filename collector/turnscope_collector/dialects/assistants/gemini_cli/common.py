"""What Gemini CLI's files and telemetry spell alike."""

import re
from typing import Any

from turnscope_collector.dialects.assistants.runs import Tool, exit_code
from turnscope_collector.dialects.values import count, mapping, text
from turnscope_collector.normalised.step import Usage

SHELL_TOOL, AGENT_TOOL = "run_shell_command", "invoke_agent"

# A command's own output comes first, and may say anything.
_EXIT_CODE = re.compile(
    r"^Exit Code: (-?\d{1,9})(\n(Signal|Background PIDs|Process Group PGID|</untrusted).*)*\Z", re.M
)
_TAIL = 500


def usage(given: Any, produced: Any, cached: Any, thoughts: Any) -> Usage:
    """Gemini's output count leaves the thoughts out."""
    output, reasoning = count(produced), count(thoughts)
    return Usage(count(given), None if output is None else output + (reasoning or 0), count(cached), None, reasoning)


def finish(tool: Tool, function_response: Any) -> None:
    """A command that fails is reported as a success."""
    response = mapping(mapping(function_response).get("response"))
    tool.result = response.get("output", response.get("error", response or None))
    if "error" in response:
        tool.error = tool.error or (text(response["error"]) or "failed").partition("\n")[0]
    if tool.name == SHELL_TOOL and type(tool.result) is str:
        tool.exit_with(_exit_code(tool.result))


def failure_in(output: str) -> str:
    return f"Exit Code: {code}" if (code := _exit_code(output)) else ""


def _exit_code(output: str) -> int | None:
    return exit_code(_EXIT_CODE, output[-_TAIL:].rstrip())
