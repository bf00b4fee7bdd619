"""What `--no-content` keeps of a session file's row: ids, kinds, names, counts, and whether a tool failed."""

import re
from collections.abc import Callable
from typing import Any

from turnscope_collector.dialects.assistants.rows import Row

_STRUCTURE_KEY = re.compile(
    r"(\w+_)?id|\w*[a-z]Id|uuid|ordinal|\w+_ordinal_exclusive|(sub)?type|kind|role|status|model|name|timestamp"
    r"|version|stop_reason|is[A-Z_]\w+|interruptedByCancel|toolCallEnded|decision|permissionDecision|exit_code"
    r"|started_at_ms|payload|item|info|toolUseResult|toolCalls|functionResponse|usage|\w+_usage|tokens"
    r"|\w+_tokens(_details)?|cached|cache_creation|speed|cost_usd"
)
_CONTENT_KEY = re.compile(r"message|content|text|thinking|thoughts|input|output|result|error")
_OPENING_TAG = re.compile(r"<(task-notification|local-command-\w+|system-reminder|session_context|state_snapshot)>")
_LABEL = re.compile(r"\S{0,256}")


def structure_of(row: Row, failure_in: Callable[[str], str], is_output: bool = False) -> Row:
    """A text is left empty, or as the tag of its kind. A tool's output is left as `failure_in` says."""
    kept: Row = {}
    for key, value in row.items():
        is_structure = bool(_STRUCTURE_KEY.fullmatch(key))
        if key == "response" and type(value) is dict:
            # A tool chooses the other keys.
            outcome = {name: str(value[name]) for name in ("output", "error") if name in value}
            kept[key] = structure_of(outcome, failure_in)
        elif type(value) is dict and key != "message" and not is_structure:
            if key == "error":
                kept[key] = {}
        elif is_structure or _CONTENT_KEY.fullmatch(key):
            kept[key] = _structure(value, is_structure, failure_in, is_output or key == "output")
    return kept


def _structure(value: Any, is_label: bool, failure_in: Callable[[str], str], is_output: bool) -> Any:
    if type(value) is dict:
        return structure_of(value, failure_in, is_output)
    if type(value) is list:
        return [structure_of(item, failure_in, is_output) for item in value if type(item) is dict]
    if type(value) is not str or (is_label and _LABEL.fullmatch(value)):
        return value
    if is_output:
        return failure_in(value)
    return tag[0] if (tag := _OPENING_TAG.match(value.lstrip())) else ""
