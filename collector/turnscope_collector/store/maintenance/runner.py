"""Carries out a task on an open database, for a command in this process or in another."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

from turnscope_collector.store.maintenance import (
    backup,
    deleting,
    finding_kinds,
    prices,
    pruning,
    rebuilding,
    status,
    tasks,
)
from turnscope_collector.store.maintenance.tasks import Reply, Task
from turnscope_collector.store.store import Store


class TaskRunner(NamedTuple):
    store: Store
    refusals: Callable[[], dict[str, int]] = dict
    delete_shipped: Callable[[str], object] | None = None
    """Deletes a conversation from where it was shipped, which may hold turns that retention has dropped here."""

    def perform(self, task: Task[Reply]) -> Reply:
        return cast(Reply, self._perform(task))

    def _perform(self, task: Task[Any]) -> object:
        match task:
            case tasks.GetStatus():
                return status.read_status(self.store, self.refusals())
            case tasks.Delete(conversation_id, dry_run):
                # The other copy goes first: if that fails, the id can still be found here to try again.
                if self.delete_shipped and not dry_run:
                    self.delete_shipped(conversation_id)
                return deleting.delete(self.store, conversation_id, dry_run)
            case tasks.Prune(before, dry_run):
                return pruning.prune(self.store, before, dry_run)
            case tasks.Snapshot(folder):
                backup.snapshot(self.store, Path(folder))
                return True
            case tasks.StartRebuild():
                return rebuilding.start(self.store)
            case tasks.ContinueRebuild():
                return rebuilding.advance(self.store)
            case tasks.GetPrices():
                return prices.read_prices(self.store)
            case tasks.SetPrice(price):
                return prices.change_price(self.store, price.model, price)
            case tasks.RemovePrice(model):
                return prices.change_price(self.store, model, None)
            case tasks.SwitchFindings(off, on):
                return finding_kinds.switch(self.store, off, on)
        raise TypeError(task)
