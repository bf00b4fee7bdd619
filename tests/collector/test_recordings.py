import random
from contextlib import closing

import pytest

from tests.support.database import Database
from tests.support.expected import assert_as_scripted
from tests.support.recordings import RECORDINGS, batches
from turnscope_collector.decode.records import Batch


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_reads_as_its_script_says(db, recording):
    db.replay(recording)
    assert_as_scripted(db, recording)


@pytest.mark.slow
def test_shuffled_and_resent_recordings_give_the_same_views(db, tmp_path):
    recorded = [batch for name in RECORDINGS for batch in batches(name)]
    db.store.add(Batch.joined(recorded))
    spans = [span for batch in recorded for span in batch.spans] * 2
    logs = [batch.logs for batch in recorded if batch.logs] * 2
    chance = random.Random(1)
    chance.shuffle(spans)
    requests = [Batch(spans=spans[start : start + 70]) for start in range(0, len(spans), 70)]
    requests += [Batch(logs=each) for each in logs]
    chance.shuffle(requests)
    with closing(Database(tmp_path / "shuffled.duckdb")) as shuffled:
        for number, request in enumerate(requests):
            shuffled.store.add(request)
            if number % 3:
                shuffled.store.catch_up()
            if number == len(requests) // 2:
                shuffled.reopen()
        assert shuffled.views() == db.views()
