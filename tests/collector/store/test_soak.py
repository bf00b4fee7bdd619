import sys

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_nothing_acknowledged_is_lost_through_kills_pruning_and_a_full_disk(tmp_path):
    from tests.collector.store.soak import Soak

    events = Soak(tmp_path / "soak.duckdb", seed=1, seconds=600).run(kills=2, fills=1)
    assert events["spans checked"] > 0
    assert events["kills during the upgrade"] == 1
