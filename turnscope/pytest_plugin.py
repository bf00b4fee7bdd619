"""The `turnscope_recording` fixture. pytest loads this in every run, so its imports wait until it is used."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from turnscope.recording.recording import Recording

_RECORDING: pytest.StashKey[Recording] = pytest.StashKey()


@pytest.fixture
def turnscope_recording(request: pytest.FixtureRequest) -> Iterator[Recording]:
    """Records this test's turns, and reads them with the methods of turnscope's client."""
    from turnscope.recording.recording import recording

    with recording() as recorded:
        request.node.stash[_RECORDING] = recorded
        yield recorded
        del request.node.stash[_RECORDING]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (recorded := item.stash.get(_RECORDING, None)):
        try:
            transcript = recorded.transcript() or "No turns were recorded."
        except Exception as error:
            # An exception here would end the whole run, and hide the test's own failure.
            transcript = f"It could not be read: {error}"
        report.sections.append(("turnscope transcript", transcript))
    return report
