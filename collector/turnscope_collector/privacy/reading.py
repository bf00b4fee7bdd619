"""The privacy options on the way out: a reader that cleans every row before an export sees it.

Cleaning whole values, and not the finished file, finds a secret however the file would have cut or escaped it.
"""

import re
import threading
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from turnscope_collector import jsontext
from turnscope_collector.privacy.options import Privacy
from turnscope_schemas.reader import Endpoints, Reader

# Columns whose words are turnscope's own, and trace ids and span ids.
_OWN = re.compile(
    r"role|kind|source|cause|purpose|outcome|producer|hints|checksum|(last_)?status|(.*_)?(trace|span)_id"
)
# Later queries ask for rows by these.
_KEY = re.compile(r"(.*_)?ids?|forked_from|case_name")
_LABEL = re.compile(r"(.*_)?name|model|provider|finish_reason|label|tags|dataset|environment|(.*_)?version|summary")
# A replay names each case by the start of its prompt, and the end of its turn's id.
_QUOTED_PROMPT = re.compile(r"^.* (?=…\S{1,8}$)")
_PARTS = ("parts", "parts_preview")
_WITHHELD = {"attributes": "{}", "error": "Not included", "short_error": "Not included"}

_OWN_IN_PART = ("type", "outcome", "cut", "omitted_bytes", "modality", "mime_type")
_LABELS_IN_PART = ("id", "name")
_RECORDING = re.compile(r"(data:)?(image(?!/svg)|audio|video)(/|$)")


class CleanedReader:
    def __init__(self, reader: Reader, privacy: Privacy) -> None:
        self.engine = reader.engine
        self._reader = reader
        self._masker = privacy.masker()
        self._no_content = privacy.no_content
        self._aliases: dict[str, str] = {}
        self._originals: dict[object, str] = {}

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        table = self._reader.sql(query, list(map(self._original, params)), cancel=cancel)
        names = table.column_names
        columns = list(table.columns)
        if "summary" in names and "message" in names:
            # A finding's message quotes scraps of text, too short for a pattern to match.
            columns[names.index("message")] = table["summary"]
            names = _renamed(names, "message", "summary")
        if "first_user_text" in names:
            # A conversation's name, unlike a tool's, tells what was said.
            names = _renamed(names, "name", "title")
        return pa.table(list(map(self._column, names, columns)), names=table.column_names)

    def revision(self, known: str | None = None) -> str:
        return self._reader.revision(known)

    def endpoints(self) -> Endpoints | None:
        return self._reader.endpoints()

    def _column(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if _OWN.fullmatch(name) or "string" not in str(column.type):
            return column
        return pa.array([self._value(name, value) for value in column.to_pylist()], column.type)

    def _value(self, name: str, value: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, list):
            return [self._value(name, each) for each in value]
        if name in _PARTS:
            return jsontext.dumps([self._part(part) for part in jsontext.parse(value)])
        if _KEY.fullmatch(name):
            return self._alias(value)
        return _WITHHELD.get(name) if self._no_content and not _LABEL.fullmatch(name) else self._masked(value)

    def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        own = {key: value for key, value in part.items() if key in _OWN_IN_PART}
        rest = {key: part[key] for key in part if key not in own and (key in _LABELS_IN_PART or not self._no_content)}
        if isinstance(rest.get("id"), str):
            own["id"] = self._alias(rest.pop("id"))
        # A pattern cannot see into base64, so pictures and recordings stay whole, and other files are left out.
        for key in ("content", "uri") if part.get("type") in ("blob", "uri", "file") else ():
            if isinstance(rest.get(key), str) and (key == "content" or rest[key].startswith("data:")):
                encoded = rest.pop(key)
                kind = encoded if encoded.startswith("data:") else part.get("mime_type") or part.get("modality")
                own[key] = encoded if _RECORDING.match(str(kind)) else None
        return own | {key: jsontext.parse(self._masked(jsontext.dumps([value])))[0] for key, value in rest.items()}

    def _original(self, param: object) -> object:
        return list(map(self._original, param)) if isinstance(param, list) else self._originals.get(param, param)

    def _alias(self, key: str) -> str:
        """Two ids that are masked alike must still differ."""
        if key not in self._aliases:
            alias = self._masked(_QUOTED_PROMPT.sub("", key) if self._no_content else key)
            if alias != key:
                alias += f"-{len(self._originals) + 1}" if alias in self._originals else ""
                self._originals[alias] = key
            self._aliases[key] = alias
        return self._aliases[key]

    def _masked(self, text: str) -> str:
        return self._masker.masked(text) if self._masker else text


def _renamed(names: list[str], old: str, new: str) -> list[str]:
    return [new if name == old else name for name in names]
