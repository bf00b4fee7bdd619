"""Carries out a task on an open database, for a command in this process or in another."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

from turnscope_collector.store.maintenance import copying, deleting, pruning, rebuilding, status, tasks
from turnscope_collector.store.maintenance.tasks import Reply, Task
from turnscope_collector.store.store import Store


class TaskRunner(NamedTuple):
    store: Store
    refusals: Callable[[], dict[str, int]] = dict
    forget: Callable[[list[str]], None] | None = None
    """Deletes conversations from wherever else they are kept."""

    def perform(self, task: Task[Reply]) -> Reply:
        return cast(Reply, self._perform(task))

    def _perform(self, task: Task[Any]) -> object:
        match task:
            case tasks.Inspect():
                return status.inspect(self.store, self.refusals())
            case tasks.Delete(conversation_id, dry_run):
                # The other copy goes first: if that fails, the id can still be found here to try again.
                if self.forget and not dry_run:
                    self.forget([conversation_id])
                return deleting.delete(self.store, conversation_id, dry_run)
            case tasks.Prune(before, dry_run):
                return pruning.preview(self.store, before) if dry_run else pruning.prune(self.store, before)
            case tasks.Snapshot(folder):
                copying.snapshot(self.store, Path(folder))
                return True
            case tasks.StartRebuild():
                return rebuilding.start(self.store)
            case tasks.ContinueRebuild():
                return rebuilding.advance(self.store)
        raise TypeError(task)
