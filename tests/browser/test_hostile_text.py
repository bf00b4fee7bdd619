"""Telemetry runs no script and makes no request. Every address here is of a server that the test itself runs."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.otlp import spans_request
from tests.support.pages import blob, everywhere
from tests.support.scores import trial
from turnscope_collector.importing.writing import write_otlp
from turnscope_reader.experiments.comparison import compare
from turnscope_reader.exports import ExportFormat, export_comparison
from turnscope_reader.exports.writing import export_many

RUN = "window.ran=1"
POLICY = re.compile(rb'<meta http-equiv="Content-Security-Policy"[^>]*>')


@pytest.fixture
def server():
    class Counting(BaseHTTPRequestHandler):
        def do_GET(self):
            listening.asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Counting) as listening:
        listening.asked, listening.url = [], f"http://127.0.0.1:{listening.server_port}"
        threading.Thread(target=listening.serve_forever, args=(0.05,), daemon=True).start()
        yield listening
        listening.shutdown()


def hostile(url):
    return (
        f"\"'></title></style></script></pre><script>{RUN}</script><img src={url}/a onerror={RUN}>"
        f"<svg onload={RUN}><image href={url}/b /></svg><iframe src={url}/c></iframe>"
        f'<link rel=stylesheet href={url}/d><meta http-equiv=refresh content="0;url={url}/e">{{{{ 7 * 7 }}}} \0 0\0\n\n'
        f"![picture]({url}/f) [one](javascript:{RUN}) [two](JaVaScRiPt&#58;{RUN}) <javascript:{RUN}> "
        f"[three](data:text/html,x) [four](other.html) ![five](data:image/svg+xml,x)\n\n"
        f'```"><script>{RUN}</script>\n</code><script>{RUN}</script>\n```'
    )


@pytest.fixture
def pages(db, server):
    text = hostile(server.url)
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" onload="{RUN}"><image href="{server.url}/g"/></svg>'.encode()
    parts = [
        blob("image/svg+xml", svg),
        blob("text/html", text.encode()),
        blob(f'audio/wav" onerror="{RUN}', b"x"),
        {"type": "uri", "modality": "image", "mime_type": "image/png", "uri": f"{server.url}/h"},
    ]
    spans = [*everywhere(text, text, parts), *everywhere(text, "second")]
    for at, name in enumerate(("before", "after")):
        spans += trial(name, text, [(text, not at)], at=100 * at, answer=text + name)
    write_otlp(db.reader, spans_request(spans))
    ids = db.reader.sql("SELECT conversation_id FROM conversations")[0].to_pylist()
    return [
        next(export_many(db.reader, ids, ExportFormat.HTML)).content,
        export_comparison(db.reader, compare(db.reader, "before", "after")).content,
    ]


@pytest.mark.parametrize("has_policy", [True, False])
def test_hostile_text_stays_text_even_with_the_policy_removed(show, pages, server, has_policy):
    for content in pages:
        page = show(content if has_policy else POLICY.sub(b"", content))
        page.keyboard.press("u")
        expect(page.locator("main")).to_contain_text(f"<script>{RUN}</script>")
        page.locator(".prose a").evaluate_all("links => links.forEach(link => link.click())")
        expect(
            page.locator("main :is(script, img, iframe, link, meta, image, audio), [onerror], [onload]")
        ).to_have_count(0)
        expect(page.locator('a[href]:not([href^="#"])')).to_have_count(0)
        assert page.evaluate("window.ran") is None
    assert server.asked == []


def test_the_policy_stops_markup_that_escaping_had_missed(show, pages, server):
    markup = f"<script>{RUN}</script><img src={server.url}/a onerror={RUN}><link rel=stylesheet href={server.url}/b>"
    page = show(pages[0].replace(b"<main>", f"<main>{markup}".encode()))
    assert page.evaluate("window.ran") is None and server.asked == []
    assert page.complaints and all("Content Security Policy" in each for each in page.complaints)
    page.complaints.clear()
