"""The main screens as plain text, which reads well in a diff. `UPDATE_SNAPSHOTS=1` writes them again."""

import os
import re
from pathlib import Path

import pytest

from tests.viewer.driver import SMALL, WIDE, viewing

FOLDER = Path(__file__).parent / "snapshots"
TOUR = {
    "conversations": "",
    "conversation": "enter e j l k",
    "detail": "enter",
    "timeline": "escape t",
    "context": "escape G c",
    "comparison": "escape d g d",
    "turns": "2 s",
    "insights": "3",
    "sql": "4 ctrl+r",
    "help": "escape ?",
}


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=lambda size: "{}x{}".format(*size))
async def test_the_main_screens_look_as_they_did(samples, size):
    screens = []
    async with viewing(samples, size) as viewer:
        for name, keys in TOUR.items():
            await viewer.press(*keys.split())
            screens.append(f"===== {name}\n{re.sub(r'rows in [0-9.]+m?s', 'rows in 0ms', viewer.text)}\n")
    file = FOLDER / "{}x{}.txt".format(*size)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text("".join(screens), encoding="utf-8")
    assert "".join(screens) == file.read_text(encoding="utf-8")
