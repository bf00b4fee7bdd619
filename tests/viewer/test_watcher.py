import queue
from types import SimpleNamespace

from turnscope_viewer.live import watcher
from turnscope_viewer.live.watcher import Connection, Watcher


class Revisions:
    """A reader that gives each revision once, and then the last for good."""

    def __init__(self, *revisions):
        self._revisions = list(revisions)

    def revision(self, known):
        return self._revisions.pop(0) if len(self._revisions) > 1 else self._revisions[0]

    def endpoints(self):
        return None


def announced(monkeypatch, reader, count, minor_seconds, field="revision"):
    monkeypatch.setattr(watcher, "_POLL_SECONDS", 0.001)
    monkeypatch.setattr(watcher, "_SECONDS_BETWEEN_CHANGES", 0.001)
    monkeypatch.setattr(watcher, "_SECONDS_BETWEEN_MINOR_CHANGES", minor_seconds)
    messages = queue.Queue()
    watching = Watcher(reader, Connection("0"), messages.put)
    try:
        return [getattr(messages.get(timeout=30).connection, field) for _ in range(count)]
    finally:
        watching.stop()


def test_minor_changes_wait_and_others_do_not(monkeypatch):
    assert announced(monkeypatch, Revisions("1", "1~1", "1~2", "2~2"), 2, minor_seconds=600) == ["1", "2~2"]


def test_a_minor_change_is_shown_though_nothing_follows_it(monkeypatch):
    assert announced(monkeypatch, Revisions("1", "1~1"), 2, minor_seconds=0.05) == ["1", "1~1"]


def test_only_an_unbroken_run_of_changes_is_busy(monkeypatch):
    moments = iter([1.000, 1.001, 1.002, 1.003, 1.004, 1.005, 60])
    monkeypatch.setattr(watcher, "time", SimpleNamespace(monotonic=lambda: next(moments, 60)))
    busy = announced(monkeypatch, Revisions(*"1234567"), 7, minor_seconds=600, field="is_busy")
    assert busy == [False, False, False, False, True, True, False]
