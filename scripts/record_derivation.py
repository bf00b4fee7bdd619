"""Records a digest of what the sample traces derive to, for the test that notices a change to the rules.

Run `python -m scripts.record_derivation` after such a change. If the present `DERIVATION` is released, raise it first.
"""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.database import Database
from tests.support.derivation import RECORD, derived_digests
from tests.support.recordings import RECORDINGS
from turnscope_schemas.format import DERIVATION


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder) / "samples.duckdb")) as database:
        digests = derived_digests(database, RECORDINGS)
    record = {"derivation": DERIVATION, "digests": digests, "recordings": list(RECORDINGS)}
    RECORD.write_text(json.dumps(record, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
