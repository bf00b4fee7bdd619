import re

import pytest

from scripts.write_references import DOCS, pages

ROOT = DOCS.parent
MANUAL = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page):
    """Each local link's file, and its anchor if it has one."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in links(page):
        assert path.exists(), path
        assert not anchor or anchor in anchors(path), f"{path.name}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(DOCS.resolve().glob("*.md")) <= {path for path, _ in links(ROOT / "README.md")}


def test_the_architecture_names_every_package():
    _, outline = re.findall(r"```text\n(.*?)```", (DOCS / "architecture.md").read_text("utf-8"), re.DOTALL)
    folders = ("schemas", "exporter", "collector", "reader", "viewer", "turnscope")
    packages = {file.parent.name for folder in folders for file in (ROOT / folder).rglob("__init__.py")}
    assert packages - set(re.findall(r"\w+", outline)) == set()
