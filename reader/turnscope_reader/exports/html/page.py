"""Renders a template as a whole page, whose policy lets in its own style and script and nothing else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from turnscope_reader import differences, formatting
from turnscope_reader.exports import Export
from turnscope_reader.exports.html import wording
from turnscope_reader.exports.html.content import Content
from turnscope_reader.exports.html.size_limit import NOTICE, SizeLimit
from turnscope_reader.terminal import glyphs
from turnscope_reader.transcript.load import title_of
from turnscope_reader.transcript.values import structure
from turnscope_schemas.text import printable

_STYLES = ("base.css", "layout.css", "transcript.css", "comparison.css", "print.css")


def render(template: str, **values: object) -> Export:
    size_limit = SizeLimit()
    page, notice = size_limit.fill(_environment().get_template(template).render(values, content=Content(size_limit)))
    return Export(page, (notice,) if notice else ())


def framed(page: Export) -> str:
    """For a notebook, whose own styles and scripts it must not meet."""
    frame = Markup(
        '<iframe title="turnscope" sandbox="allow-scripts allow-popups allow-popups-to-escape-sandbox" '
        'style="width: 100%; height: 640px; border: 1px solid #8884; border-radius: 8px" srcdoc="{}"></iframe>'
    )
    return str(frame.format(page.content.decode()))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = "".join(map(_static, _STYLES)), _static("page.js")
    policy = (
        f"default-src 'none'; img-src data:; media-src data:; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    environment.globals.update(
        style=Markup(style),
        script=Markup(script),
        policy=Markup(policy),
        size_notice=Markup(NOTICE),
        differences=differences,
        formatting=formatting,
        glyphs=glyphs,
        wording=wording,
        structure=structure,
        title_of=title_of,
    )
    return environment


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else "" if value is None else value


def _static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
