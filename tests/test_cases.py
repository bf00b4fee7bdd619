"""Imports each folder under `tests/cases/`, and asks its questions. To add a case, add a folder."""

import json

import pytest

from tests.support.cases import CASES, checks, input_files
from turnscope_collector.importing.bundles import Bundle, store_bundle
from turnscope_collector.importing.sources import Source
from turnscope_collector.privacy.options import Privacy


@pytest.mark.parametrize("case", CASES)
def test_a_case_gives_the_right_answers(db, case):
    bodies = [entry.body for file in input_files(case) for entry in Source(file).read(db.path)]
    store_bundle(db.store, Bundle(bodies, Privacy()))
    assert db.rows("FROM problems") == []
    for check in checks(case):
        rows = json.loads(json.dumps(db.tuples(check["sql"]), default=float))
        assert rows == check["rows"], f"{check['sql']}: {check['why']}"
