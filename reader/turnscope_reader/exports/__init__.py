"""A conversation as a file, for the command line and the viewer alike.

The command line imports this for `--help`, so each format's code is loaded when it is used.
"""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader

if TYPE_CHECKING:
    from turnscope_reader.experiments.comparison import Comparison
    from turnscope_reader.queries.filters import Filter


class ExportFormat(StrEnum):
    MARKDOWN = "markdown"
    HTML = "html"
    JSON = "json"
    OPENAI = "openai"
    PYDANTIC_AI = "pydantic-ai"
    OTLP = "otlp"
    CASES = "cases"
    PYDANTIC_EVALS = "pydantic-evals"

    @property
    def suffix(self) -> str:
        suffixes = {
            "markdown": ".md",
            "html": ".html",
            "json": ".json",
            "pydantic-ai": ".messages.json",
            "pydantic-evals": ".cases.json",
        }
        return suffixes.get(self, f".{self}.jsonl")

    @property
    def is_dataset(self) -> bool:
        return self in (ExportFormat.CASES, ExportFormat.PYDANTIC_EVALS)


# JSON is also YAML.
_OTHER_SUFFIXES = {
    "yaml": ExportFormat.PYDANTIC_EVALS,
    "yml": ExportFormat.PYDANTIC_EVALS,
    "htm": ExportFormat.HTML,
    "markdown": ExportFormat.MARKDOWN,
}


def format_of(file_name: str) -> ExportFormat | None:
    """The format whose suffix the name has, if any."""
    if other := _OTHER_SUFFIXES.get(PurePath(name := file_name.lower()).suffix[1:]):
        return other
    fitting = [format for format in ExportFormat if name.endswith(format.suffix)]
    return max(fitting, key=lambda format: len(format.suffix), default=None)


class Export(NamedTuple):
    content: bytes
    notes: tuple[str, ...] = ()
    """What the user should be told: repairs, and what is missing. They may quote telemetry."""


def export_conversation(reader: Reader, conversation_id: str, format: ExportFormat) -> Export:
    """Raises a `TurnscopeError` if the conversation cannot be written in this format."""
    from turnscope_reader.exports.writing import export_one

    return _whole(export_one(reader, conversation_id, format))


def export_comparison(reader: Reader, comparison: "Comparison") -> Export:
    from turnscope_reader.exports.html.comparison import comparison_page

    return comparison_page(reader, comparison)


def export_dataset(reader: Reader, filter: "Filter", format: ExportFormat) -> Export:
    from turnscope_reader.chosen_turns import turns_at
    from turnscope_reader.exports.datasets.cases import export_cases

    exported = _whole(export_cases(reader, turns_at(reader, (), filter), format))
    if not exported.content:
        raise InvalidInputError("none of these turns has content to write")
    return exported


def _whole(export: Iterable[Export]) -> Export:
    pieces = list(export)
    return Export(b"".join(piece.content for piece in pieces), tuple(note for piece in pieces for note in piece.notes))
