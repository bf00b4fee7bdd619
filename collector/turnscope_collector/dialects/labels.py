"""Whom a turn served, in which environment, with which version, and on which project.

OpenTelemetry's own names come first. Every framework has a place for an application's properties, such as
`PREFIX.metadata.userId`, so a name that only ends like a label counts too, if no standard one is there.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from turnscope_collector.decode.records import Attributes
from turnscope_collector.dialects.values import json_mapping, text
from turnscope_schemas.attributes import AGENT_VERSION, BRANCH, PROJECT


class Labels(NamedTuple):
    user_id: str | None = None
    environment: str | None = None
    app_version: str | None = None
    project: str | None = None
    branch: str | None = None


_STANDARD = {
    "user_id": ("user.id", "enduser.id", "enduser.pseudo.id"),
    "environment": ("deployment.environment.name", "deployment.environment"),
    "app_version": ("service.version", AGENT_VERSION),
    "project": (PROJECT,),
    "branch": (BRANCH,),
}
_USUAL = {
    "user_id": re.compile(r"(.*[._])?user[._]?id", re.IGNORECASE),
    "environment": re.compile(r"(.*\.)?environment|(.*(metadata|properties)\.)?env"),
    # Libraries and systems put their own versions under `NAME.version`.
    "app_version": re.compile(r"(app[._]|.*(metadata|properties)\.)?(version|release)"),
}
_METADATA = "metadata"


def read_labels(places: Iterable[Attributes]) -> Labels:
    """`places` are the attributes to look in, nearest first."""
    found = sorted(
        (is_guess, distance, rank, label, value)
        for distance, attributes in enumerate(places)
        for label, is_guess, rank, value in _candidates(attributes)
    )
    return Labels(**{label: value for *_, label, value in reversed(found)})


def _candidates(attributes: Attributes) -> Iterator[tuple[str, bool, int, str]]:
    if _METADATA in attributes:
        attributes = attributes | {
            f"{_METADATA}.{key}": each for key, each in json_mapping(attributes[_METADATA]).items()
        }
    # Some programs send their interpreter's version as their own.
    runtime = attributes.get("process.runtime.version")
    for key, value in attributes.items():
        if not (meaning := _meaning(key)) or type(value) not in (str, int, float):
            continue
        if (said := text(value)) and (meaning[0] != "app_version" or said.removeprefix("v") != runtime):
            yield *meaning, said


@lru_cache(4096)
def _meaning(key: str) -> tuple[str, bool, int] | None:
    """The label that an attribute gives, whether that is a guess, and its rank among others that give the same."""
    for label, names in _STANDARD.items():
        if key in names:
            return label, False, names.index(key)
    return next(((label, True, len(key)) for label, usual in _USUAL.items() if usual.fullmatch(key)), None)
