"""What Codex's files and telemetry spell alike."""

import re
from typing import Any

from turnscope_collector.dialects.assistants.runs import Run, Tool, exit_code
from turnscope_collector.dialects.values import count, json_mapping, mapping, text

_SCRIPT_TOOLS = ("exec", "wait")
_TOOLS_WITH_HEADING = ("exec_command", "write_stdin", "shell_command", "apply_patch")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_FAILURE = re.compile(r"Script (failed|terminated)|unsupported (custom tool )?call|aborted")
_REFUSAL = re.compile(r".{0,200}\breject(ed by (the )?user|ed[:(]| command)", re.IGNORECASE)


def new_tool(call_id: str, name: str | None, arguments: Any, start_ns: int, end_ns: int) -> Tool:
    tool = Tool(id=call_id, name=name, arguments=arguments, start_ns=start_ns, end_ns=end_ns)
    tool.starts_agent = name == "spawn_agent"
    return tool


def finish(tool: Tool, output: Any) -> None:
    """A command that fails is reported as a success. Only the lines above its output tell."""
    tool.result = output
    words = (text(output) or "")[:1000]
    heading = words.partition("Output:")[0]
    if _REFUSAL.match(heading) and not heading.startswith("{"):
        tool.refuse()
    elif _FAILURE.match(heading):
        tool.error = tool.error or heading.partition("\n")[0]
    elif tool.name in _TOOLS_WITH_HEADING and heading and "Output:" not in words and not heading.startswith("{"):
        # It never ran, and this says why.
        tool.error = tool.error or heading.partition("\n")[0]
    tool.exit_with(exit_code(_EXIT_CODE, heading))
    if heading.startswith('{"output"'):
        tool.exit_with(count(mapping(json_mapping(output).get("metadata")).get("exit_code")))


def failure_in(output: str) -> str:
    finish(tool := Tool(id="", name=None, start_ns=0, end_ns=0), output)
    if tool.outcome:
        return "rejected by user"
    if failure := _FAILURE.match(tool.error or ""):
        return failure[0]
    return (tool.error or "").replace("exit code", "Exit code:")


def nest(run: Run, inner: Tool) -> None:
    """The default model calls one tool, a script, and the script calls the real ones."""
    scripts = [tool for tool in run.tools if tool.name in _SCRIPT_TOOLS and tool.start_ns <= inner.start_ns]
    running = [tool for tool in scripts if tool.result is None or inner.start_ns <= tool.end_ns]
    # One reply may hold several scripts.
    command = text(mapping(inner.arguments).get("cmd"))
    quoting = [tool for tool in running if command and command in (text(tool.arguments) or "")]
    inner.parent_id = (quoting or running or scripts)[-1].id if scripts else None


def agent_name(path: Any) -> str | None:
    return (text(path) or "").rpartition("/")[2] or None


def error_text(error: Any) -> str:
    """The provider's reply is quoted whole."""
    words = text(mapping(error).get("message", error) or None)
    return text(mapping(json_mapping(words).get("error")).get("message")) or words or "the request failed"
