"""Runs a real framework against a scripted model, and keeps the OTLP that it sends with what the script expects.

python record.py NAME INTERPRETER
"""

import gzip
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import model
import script
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from setups import SETUPS

HERE = Path(__file__).parent
REQUESTS = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}
FOLDERS = re.compile(r"(?:file://)?/[\w./-]*/(site-packages|node_modules|recorder|bin|python3[\d.]*)/")


class Endpoint(BaseHTTPRequestHandler):
    """Both the model's API and an OTLP receiver."""

    def do_POST(self):
        route, body = urlsplit(self.path).path.rpartition("/")[2], self._body()
        if route in model.APIS:
            self._complete(model.APIS[route], json.loads(body))
            return
        if route in REQUESTS:
            self._keep(route, gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        self._send(200, self.headers["Content-Type"], "")

    def _body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _keep(self, signal, body):
        """Stack traces name this machine's folders, which are cut out."""
        stem = self.server.folder / f"{next(self.server.numbers):03}.{signal}"
        if "json" in self.headers["Content-Type"]:
            Path(f"{stem}.json").write_text(FOLDERS.sub(r"\1/", body.decode()), "utf-8")
        else:
            text = FOLDERS.sub(r"\1/", json_format.MessageToJson(REQUESTS[signal].FromString(body)))
            Path(f"{stem}.pb").write_bytes(json_format.Parse(text, REQUESTS[signal]()).SerializeToString())

    def _complete(self, api, request):
        if self.server.refusals:
            self.server.refusals -= 1
            self._send(*model.error(429, "Too many requests"))
        else:
            self._send(*api(*next(self.server.replies), request))

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _expected_turn(setup, prompt, replies, numbers):
    usages = [script.usage(number) for reply, number in zip(replies, numbers, strict=False) if not reply.fails]
    calls = [call for reply in replies for call in reply.calls]
    turn = {
        "turn_id": None,
        "agent": "librarian",
        "user": prompt,
        "answer": replies[-1].text,
        "status": "error" if replies[-1].fails else "ok",
        "llm_calls": len(replies),
        "input_tokens": sum(given for given, _ in usages),
        "output_tokens": sum(produced for _, produced in usages),
        "cache_read_tokens": script.CACHED * len(usages),
        "tool_calls": [
            {
                "name": setup.pass_on if call is script.PASS_ON else call.name,
                "arguments": call.arguments,
                "result_contains": call.result,
                "status": "error" if call.result is None else "ok",
            }
            for call in calls
            if setup.pass_on or call is not script.PASS_ON
        ],
        "subagents": ["fines"] if script.PASS_ON in calls else [],
    }
    return turn | dict.fromkeys(setup.untold)


def _expected(setup, conversations):
    numbers = count(1)
    return {
        "producer": setup.producer,
        "about": script.ABOUT[setup.script],
        "span_count": None,
        "conversations": [
            {
                "conversation_id": name if setup.has_ids else None,
                "name": None,
                "forked_from": None,
                "turns": [_expected_turn(setup, prompt, replies, numbers) for prompt, replies in turns],
            }
            for name, turns in conversations.items()
        ],
    }


def _conversations(setup):
    visits = script.conversations(setup.hands_off) if setup.script == script.LONG else {"desk-1": script.SHORT_VISIT}
    return {name: [(prompt, setup.rewrite(replies)) for prompt, replies in turns] for name, turns in visits.items()}


def record(setup, interpreter, folder):
    conversations = _conversations(setup)
    folder.mkdir(exist_ok=True)
    for earlier in folder.glob("[0-9]*"):
        earlier.unlink()
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server, TemporaryDirectory() as home:
        server.folder, server.numbers, server.refusals = folder, count(1), int(setup.script == script.SHORT)
        replies = (each for turns in conversations.values() for _, said in turns for each in said)
        server.replies = enumerate(map(setup.phrase, replies), 1)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        # Nothing else is inherited, so that no real key or endpoint can be used, or recorded.
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "DO_NOT_TRACK": "1",
            "PROMPTS": json.dumps({key: [prompt for prompt, _ in turns] for key, turns in conversations.items()}),
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_API_KEY": "none",
            "ANTHROPIC_BASE_URL": url,
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_SERVICE_NAME": "help-desk",
        }
        subprocess.run([interpreter, HERE / "agents" / setup.agent], env=environment | setup.environment, check=True)
        server.shutdown()
    expected = json.dumps(_expected(setup, conversations), indent=1, ensure_ascii=False)
    (folder / "expected.json").write_text(expected + "\n", "utf-8")


if __name__ == "__main__":
    chosen = SETUPS[sys.argv[1]]
    record(chosen, sys.argv[2], HERE.parent / "producers" / f"{chosen.script}-{sys.argv[1]}")
