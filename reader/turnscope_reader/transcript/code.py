"""What a coding agent's tool call did, as plain data: a command, a script, an edit, or a file that it read.

A call is known by its tool's name and the shape of its arguments. One that fits none of these is shown as JSON.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from itertools import islice
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from pydantic import JsonValue

from turnscope_reader.queries.selection import EDIT_TOOLS
from turnscope_reader.transcript.values import as_text, structure

_SHELL_TOOLS = ("bash", "powershell", "exec_command", "shell", "shell_command", "run_shell_command")
_READ_TOOLS = ("read", "read_file")
# Comparing takes quadratic time at worst. A longer text is shown as replaced whole.
_MOST_LINES_COMPARED = 2_000

_EXIT_CODE = re.compile(r"exit code (-?\d+)")
_CLAUDE_HEADING = re.compile(r"Exit code \d+\n?")
_CODEX_HEADING = re.compile(
    r"(?:(?:Chunk ID|Wall time|Process \w|Exit code|Original token|Total output).*\n)+Output:\n?"
)
_SCRIPT_HEADING = re.compile(r"Script .*\nWall time .*\nOutput:")
_GEMINI_HEADING = re.compile(r"(?:<untrusted_context>\n)?Output: ")
_GEMINI_FOOTER = re.compile(r"(Exit Code|Signal|Background PIDs|Process Group PGID): .*|</untrusted_context>")
_NUMBERED = re.compile(r" *(\d{1,9})[\t→](.*)")
_PATCH_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.*)")


class DiffLine(NamedTuple):
    mark: Literal["+", "-", " ", "@"]
    """Added, removed, unchanged, or the heading of a hunk."""
    text: str

    def __str__(self) -> str:
        return self.text if self.mark == "@" else self.mark + self.text


class FileDiff(NamedTuple):
    path: str
    lines: list[DiffLine]


@dataclass(frozen=True)
class Command:
    command: str
    output: str
    exit_code: int | None
    """None unless it is known to have ended."""


@dataclass(frozen=True)
class Edit:
    files: list[FileDiff]

    def count(self, mark: str) -> int:
        return sum(line.mark == mark for file in self.files for line in file.lines)


@dataclass(frozen=True)
class FileRead:
    path: str
    content: str
    first_line: int = 1

    @property
    def language(self) -> str:
        """The file's extension, which highlighters and Markdown take for a language's name."""
        return suffix if (suffix := PurePath(self.path).suffix[1:].lower()).isalnum() else ""


@dataclass(frozen=True)
class Script:
    """JavaScript with which Codex calls its other tools. Those calls follow it, one level deeper."""

    source: str
    output: str


Code = Command | Edit | FileRead | Script


def code_of(
    name: str | None, arguments: JsonValue, result: JsonValue, error: str | None, project: str | None
) -> Code | None:
    """Paths inside `project` are made relative."""
    tool, given = (name or "").lower(), found if isinstance(found := structure(arguments), dict) else {}
    path = _relative(given.get("file_path") or given.get("absolute_path"), project)
    if tool in _SHELL_TOOLS and (command := given.get("command", given.get("cmd"))):
        return _command(command, result, error)
    if tool == "exec" and isinstance(arguments, str) and (ran := _SCRIPT_HEADING.match(output := as_text(result))):
        return Script(arguments, output[ran.end() :].strip())
    if tool in _READ_TOOLS and path and isinstance(result, str) and not error:
        return _file_read(path, result, given.get("start_line"))
    if tool == "apply_patch":
        files = [FileDiff(_relative(file, project), lines) for file, lines in _patched(given or arguments)]
        return Edit(files) if files else None
    if tool in EDIT_TOOLS and path and (lines := _replacements(given)):
        return Edit([FileDiff(path, lines)])
    return None


def _relative(path: object, project: str | None) -> str:
    if not isinstance(path, str):
        return ""
    return path[len(project) + 1 :] if project and path.startswith((f"{project}/", f"{project}\\")) else path


def _command(command: JsonValue, result: JsonValue, error: str | None) -> Command:
    if isinstance(command, list):
        words = list(map(as_text, command))
        command = words[-1] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)
    output, is_running = as_text(result), False
    if heading := _CODEX_HEADING.match(output) or (error and _CLAUDE_HEADING.match(output)):
        output, is_running = output[heading.end() :], "Process running" in heading[0]
    elif heading := _GEMINI_HEADING.match(output):
        lines = output[heading.end() :].rstrip().split("\n")
        while lines and _GEMINI_FOOTER.fullmatch(lines[-1]):
            lines.pop()
        output = "" if lines == ["(empty)"] else "\n".join(lines)
    failed = _EXIT_CODE.fullmatch(error or "")
    exit_code = int(failed[1]) if failed else None if error or is_running or result is None else 0
    return Command(as_text(command), output.rstrip(), exit_code)


def _file_read(path: str, result: str, start_line: JsonValue) -> FileRead:
    """Claude Code numbers the lines, and may add a note of its own below them."""
    lines = result.split("\n")
    if not (first := _NUMBERED.fullmatch(lines[0])):
        return FileRead(path, result.rstrip("\n"), start_line if type(start_line) is int else 1)
    plain = [found[2] if (found := _NUMBERED.fullmatch(line)) else line for line in lines]
    return FileRead(path, "\n".join(plain).rstrip("\n"), int(first[1]))


def _replacements(given: dict[str, Any]) -> list[DiffLine]:
    if isinstance(content := given.get("content"), str):
        return _marked("+", content)
    lines: list[DiffLine] = []
    for edit in given["edits"] if isinstance(given.get("edits"), list) else [given]:
        old, new = map(edit.get, ("old_string", "new_string")) if isinstance(edit, dict) else (None, None)
        if isinstance(old, str) and isinstance(new, str):
            lines += [*([DiffLine("@", "@@")] if lines else []), *_compared(old, new)]
    return lines


def _compared(old: str, new: str) -> list[DiffLine]:
    """The hunks have no line numbers, since the call does not say where in the file the text is."""
    before, after = old.splitlines(), new.splitlines()
    if len(before) + len(after) > _MOST_LINES_COMPARED:
        return _marked("-", old) + _marked("+", new)
    lines = map(_diff_line, islice(unified_diff(before, after, lineterm=""), 3, None))
    return [DiffLine("@", "@@") if line.mark == "@" else line for line in lines]


def _patched(patch: Any) -> Iterator[tuple[str, list[DiffLine]]]:
    """Codex's own patch format, or its record of what a patch changed."""
    if isinstance(patch, dict) and isinstance(changes := patch.get("changes"), dict):
        for path, change in changes.items():
            if isinstance(change, dict):
                hunks = list(map(_diff_line, as_text(change.get("unified_diff")).splitlines()))
                yield (
                    path,
                    hunks or _marked("-" if change.get("type") == "delete" else "+", as_text(change.get("content"))),
                )
        return
    text = patch.get("input") if isinstance(patch, dict) else patch
    _, *pieces = _PATCH_FILE.split(text) if isinstance(text, str) else [""]
    for path, body in zip(pieces[::2], pieces[1::2], strict=True):
        lines = [_diff_line(line) for line in body.splitlines()[1:] if not line.startswith("*** ")]
        yield path.strip(), lines[1:] if lines[:1] == [DiffLine("@", "@@")] else lines


def _marked(mark: Literal["+", "-"], text: str) -> list[DiffLine]:
    return [DiffLine(mark, line) for line in text.splitlines()]


def _diff_line(line: str) -> DiffLine:
    match line[:1]:
        case "+" | "-" | " " as mark:
            return DiffLine(mark, line[1:])
    return DiffLine("@" if line else " ", line)
