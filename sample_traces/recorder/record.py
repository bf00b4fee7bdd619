"""Runs a real framework against a scripted model, and keeps the OTLP that it sends with what the script expects.

python record.py NAME INTERPRETER
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from typing import NamedTuple

import script
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

HERE = Path(__file__).parent
REQUESTS = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}
FOLDERS = re.compile(r"(?:file://)?/[\w./-]*/(site-packages|node_modules|recorder|python3[\d.]*)/")


class Setup(NamedTuple):
    agent: str
    producer: str
    pass_on: str | None = "ask_fines"
    """The tool that reaches the fines agent, or None where a handoff is no tool call."""
    hands_off: bool = False
    has_ids: bool = True
    environment: dict = {}  # noqa: RUF012


NO_LIMIT = {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "100000"}
SETUPS = {
    "openai-agents": Setup("with_openai_agents.py", "openai-agents 0.28.0", None, True, environment=NO_LIMIT),
    "langgraph": Setup("with_langgraph.py", "langgraph 1.3.6, OpenInference", environment=NO_LIMIT),
    "openllmetry": Setup("with_langgraph.py", "langgraph 1.3.6, traceloop-sdk 0.62.4", environment={"TRACELOOP": "1"}),
    "strands": Setup("with_strands.py", "strands-agents 1.70.0"),
    "google-adk": Setup("with_google_adk.py", "google-adk 2.17.1", "transfer_to_agent", True),
    "agent-framework": Setup("with_agent_framework.py", "agent-framework-core 1.26.0", has_ids=False),
    "vercel-ai": Setup("with_vercel_ai.mjs", "ai 7.0.185"),
}


class Endpoint(BaseHTTPRequestHandler):
    """Both OpenAI's chat completions and an OTLP receiver."""

    def do_POST(self):
        signal, body = self.path.rpartition("/")[2], self._body()
        if signal == "completions":
            self._complete(json.loads(body))
            return
        if signal in REQUESTS:
            self._keep(signal, body)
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

    def _complete(self, request):
        number, reply = next(self.server.replies)
        if reply.fails:
            self._send(400, "application/json", json.dumps({"error": {"message": "The model is out to lunch"}}))
            return
        calls = [_tool_call(f"call_{number}_{index}", index, call, request) for index, call in enumerate(reply.calls)]
        given, produced = script.usage(number)
        usage = {"prompt_tokens": given, "completion_tokens": produced, "total_tokens": given + produced}
        common = {"id": f"chatcmpl-{number}", "created": 1, "model": "gpt-4o-mini"}
        reason = "tool_calls" if calls else "stop"
        if not request.get("stream"):
            message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
            choices = [{"index": 0, "message": message, "finish_reason": reason}]
            self._send(200, "application/json", json.dumps({**common, "choices": choices, "usage": usage}))
            return
        words = [{"content": word} for word in re.findall(r"\S+\s*", reply.text or "")]
        deltas = [{"role": "assistant"}, *words, *({"tool_calls": [call]} for call in calls)]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}, {"choices": [], "usage": usage}]
        lines = [json.dumps({**common, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        self._send(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]))

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _tool_call(call_id, index, call, request):
    name, arguments = call.name, call.arguments
    if call is script.PASS_ON:
        name = next(name for tool in request["tools"] if re.search("fines|transfer", name := tool["function"]["name"]))
        arguments = {"ask_fines": {"question": "Card C-4?"}, "transfer_to_agent": {"agent_name": "fines"}}.get(name, {})
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": index, "id": call_id, "type": "function", "function": function}


def _expected_turn(setup, prompt, replies, numbers):
    usages = [script.usage(number) for reply, number in zip(replies, numbers, strict=False) if not reply.fails]
    calls = [call for reply in replies for call in reply.calls]
    return {
        "turn_id": None,
        "agent": "librarian",
        "user": prompt,
        "answer": replies[-1].text,
        "status": "error" if replies[-1].fails else "ok",
        "llm_calls": len(replies),
        "input_tokens": sum(given for given, _ in usages),
        "output_tokens": sum(produced for _, produced in usages),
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


def _expected(setup, conversations):
    numbers = count(1)
    return {
        "producer": setup.producer,
        "about": "The help desk of recorder/script.py, streamed: twelve turns, a failed tool, a failed model call.",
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


def record(name, interpreter, folder):
    setup = SETUPS[name]
    conversations = script.conversations(setup.hands_off)
    folder.mkdir(exist_ok=True)
    for earlier in folder.glob("[0-9]*"):
        earlier.unlink()
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.folder, server.numbers = folder, count(1)
        server.replies = enumerate((each for turns in conversations.values() for _, said in turns for each in said), 1)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        environment = {
            "PROMPTS": json.dumps({key: [prompt for prompt, _ in turns] for key, turns in conversations.items()}),
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": f"{url}/v1",
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_SERVICE_NAME": "help-desk",
        }
        command = [interpreter, HERE / "agents" / setup.agent]
        subprocess.run(command, env=os.environ | environment | setup.environment, check=True)
        server.shutdown()
    expected = json.dumps(_expected(setup, conversations), indent=1, ensure_ascii=False)
    (folder / "expected.json").write_text(expected + "\n", "utf-8")


if __name__ == "__main__":
    record(sys.argv[1], sys.argv[2], HERE.parent / "producers" / f"help-desk-{sys.argv[1]}")
