"""Writes a small database in today's format, and what it must show, to `tests/schemas/formats/`.

Run `python -m scripts.make_format_fixture` once for each format that is released. Every later release must open them.
"""

import json
import lzma
import tempfile
from contextlib import closing
from pathlib import Path

from tests.schemas.released_formats import FORMATS, lasting_answers
from tests.support.database import Database
from turnscope_schemas.format import MIGRATIONS

RECORDINGS = ("forks", "sub-agents", "two-turns-in-one-trace", "otel-openai-v2-logs")


def main() -> None:
    FORMATS.mkdir(exist_ok=True)
    stem = FORMATS / str(len(MIGRATIONS))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fixture.duckdb"
        with closing(Database(path)) as database:
            database.replay(*RECORDINGS)
            answers = lasting_answers(database)
        stem.with_suffix(".xz").write_bytes(lzma.compress(path.read_bytes()))
    sections = [
        f"{json.dumps(name)}: [\n" + ",\n".join(map(json.dumps, rows)) + "\n]" for name, rows in answers.items()
    ]
    stem.with_suffix(".json").write_text("{\n" + ",\n".join(sections) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
