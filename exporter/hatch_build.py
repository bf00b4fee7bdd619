"""Adds the files that turnscope-exporter shares with turnscope.

A fixed list in pyproject.toml would not do: in the repository they are outside this folder, and in an sdist, inside it.
"""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHARED = {
    # Its place in the distribution, and in the repository.
    "turnscope/__init__.py": "turnscope/__init__.py",
    "turnscope/__main__.py": "turnscope/__main__.py",
    "turnscope/conversation": "turnscope/conversation",
    "turnscope/py.typed": "turnscope/py.typed",
    "turnscope_schemas": "schemas/turnscope_schemas",
}


class SharedFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        is_in_sdist = (root / "PKG-INFO").exists()
        for target, source in SHARED.items():
            build_data["force_include"][str(root / target if is_in_sdist else root.parent / source)] = target
