"""What Claude Code's files and telemetry spell alike."""

import re
from typing import Any

from turnscope_collector.dialects.assistants.runs import Run, text_part
from turnscope_collector.dialects.values import count, mapping
from turnscope_collector.normalised.billing import Billing
from turnscope_collector.normalised.message import TEXT, Part
from turnscope_collector.normalised.step import Usage

AGENT_TOOLS = ("Agent", "Task")

_CONTEXT = re.compile(r"\s*<(task-notification|system-reminder|local-command-\w+|bash-std\w+|ide_\w+|[\w-]+-hook)>")
_COMMAND = re.compile(r"<command-name>/?([^<]*)</command-name>")
_ARGUMENTS = re.compile(r"(?>.*?<command-args>)(.*)</command-args>", re.DOTALL)
_SHELL = re.compile(r"<bash-input>(.*)</bash-input>", re.DOTALL)
_LEAVING = re.compile(r"/(clear|exit|quit|resume)\b")


def usage(uncached: Any, output: Any, cache_read: Any, cache_write: Any) -> Usage:
    """Anthropic's input count leaves the cache out."""
    given, read, written = count(uncached), count(cache_read), count(cache_write)
    return Usage(None if given is None else given + (read or 0) + (written or 0), count(output), read, written)


def billing(counts: dict[str, Any]) -> Billing | None:
    """Fast mode costs more, and so does a cache that is kept for an hour."""
    hourly = count(mapping(counts.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    speed = "fast" if counts.get("speed") == "fast" else None
    return Billing(speed=speed, tokens={"cache_write_1h": hourly or 0}) if hourly or speed else None


def hear(run: Run, at_ns: int, parts: list[Part]) -> None:
    """Sort a user message into what was typed and what Claude Code added."""
    is_context = [part["type"] == TEXT and bool(_CONTEXT.match(part.get("content") or "")) for part in parts]
    typed = [_as_typed(part) for part, is_added in zip(parts, is_context, strict=True) if not is_added]
    if typed and not _LEAVING.match(typed[0].get("content") or ""):
        run.hear(at_ns, typed)
    run.add_context(at_ns, [part for part, is_added in zip(parts, is_context, strict=True) if is_added])


def settle_command(run: Run) -> None:
    """A slash command or a shell command may be over without any reply from the model."""
    is_command = bool(run.prompt and (run.prompt.text or "").startswith(("/", "!")))
    if is_command and run.is_finished is None and all(call.is_background for call in run.calls):
        run.is_finished = True


def _as_typed(part: Part) -> Part:
    words = part.get("content") if part["type"] == TEXT else None
    if words and words.startswith("<command-") and (command := _COMMAND.search(words)):
        arguments = _ARGUMENTS.match(words)
        return text_part(f"/{command[1]} {arguments[1] if arguments else ''}".strip())
    if words and (shell := _SHELL.match(words)):
        return text_part(f"!{shell[1]}")
    return part
