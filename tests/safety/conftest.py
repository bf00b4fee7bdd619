from contextlib import ExitStack

import pytest

from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings


@pytest.fixture
def start(tmp_path):
    """Starts a receiver in this process, with the settings given."""
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(
            receiving(Settings(tmp_path / "data" / "a.duckdb", http_port=0, grpc_port=0, **more))
        )
