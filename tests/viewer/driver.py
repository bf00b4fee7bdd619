"""Drives the viewer as a user does, and reads its screen."""

import asyncio
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from turnscope.samples import open_samples
from turnscope_collector.importing.writing import write_otlp
from turnscope_viewer.app import TurnscopeApp

WIDE, SMALL = (140, 45), (80, 24)
# Only a test that is already failing waits this long.
_PATIENCE_SECONDS = 60


@asynccontextmanager
async def viewing(reader, size=WIDE):
    async with TurnscopeApp(reader, open_samples, write_otlp).run_test(size=size, notifications=True) as pilot:
        viewer = Viewer(pilot)
        await viewer.settle()
        yield viewer


class Viewer:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor(self):
        """The text beside the cursor of the pane that has the focus."""
        region = self.app.focused.content_region
        rows = [strip.crop(region.x, region.right).text for strip in self.strips[region.y : region.bottom]]
        return "\n".join(row[1:].strip() for row in rows if row.startswith("▌"))

    @property
    def highlighted(self):
        return [part.text for strip in self.strips for part in strip if part.style.reverse and part.style.bold]

    def style_of(self, text):
        return next(part.style for strip in self.strips for part in strip if text in part.text)

    async def press(self, *keys):
        for key in keys:
            self.app.post_message(events.Key(key, None) if len(key) > 1 else _typed(key))
            await self.settle()

    async def type(self, text):
        for character in text:
            self.app.post_message(_typed(character))
        await self.settle()

    async def search(self, text):
        await self.press("/")
        await self.type(text)
        await self.press("enter")

    async def open(self, text):
        await self.search(text)
        await self.press("enter")

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def click(self, text):
        y = next(y for y, line in enumerate(self.lines) if text in line)
        await self.pilot.click(offset=(self.strips[y].index_to_cell_position(self.lines[y].index(text)), y))
        await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.text)

    async def until(self, condition):
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not condition():
                    await asyncio.sleep(0.01)
        except TimeoutError:
            raise AssertionError(f"it never happened; the screen shows\n{self.text}") from None

    async def settle(self):
        """Wait until no message, query or repaint is outstanding, twice in a row."""
        calm = 0
        while calm < 2:
            await self.pilot.pause(0)
            calm = 0 if self._is_busy() else calm + 1
            await self.until(lambda: all(worker.is_finished for worker in self.app.workers))

    def _is_busy(self):
        screen = self.app.screen
        return (
            any(not worker.is_finished for worker in self.app.workers)
            or any(node.message_queue_size for node in (self.app, *screen.walk_children(with_self=True)))
            or screen._callbacks
            or screen._layout_required
        )


def _typed(character):
    return events.Key(_character_to_key(character), character)
