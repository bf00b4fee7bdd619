"""`make test-exporter` installs it for real."""

import tomllib

from packaging.requirements import Requirement

from tests.support.recordings import ROOT


def test_the_exporter_alone_asks_for_the_versions_that_the_full_package_does():
    full, alone = (tomllib.loads((at / "pyproject.toml").read_text())["project"] for at in (ROOT, ROOT / "exporter"))
    versions = {each.name: each.specifier for each in map(Requirement, full["dependencies"])}
    for each in map(Requirement, alone["dependencies"] + alone["optional-dependencies"]["grpc"]):
        assert each.specifier == versions[each.name.partition("-proto-")[0]]
    assert alone["requires-python"] == full["requires-python"]
