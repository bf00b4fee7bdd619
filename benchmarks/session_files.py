"""Writes session files as Claude Code, Codex and Gemini CLI do. Every turn reads, runs and edits, then answers."""

import json
import random
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

Row = dict[str, Any]

INPUT_TOKENS, OUTPUT_TOKENS = 9000, 300
STEPS = 6

_WORDS = ("self", "return", "if", "for", "def", "total", "price", "cart", "item", "None", "value", "raise", "import")
_RESULT_BYTES = (200, 1_000, 3_000, 8_000, 24_000)


class Session:
    def __init__(self, number: int) -> None:
        self._chance = chance = random.Random(number)
        self._now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)
        self._code = "\n".join(" ".join(chance.choices(_WORDS, k=8)) + f" {line}" for line in range(4000))
        self.id = self.new_id()
        self.project = f"/home/dev/project{number % 7}"
        self.turns = 0

    def new_id(self) -> str:
        return str(UUID(int=self._chance.getrandbits(128)))

    def tick(self) -> str:
        self._now += timedelta(seconds=1)
        return self._now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def text(self, size: int = 300) -> str:
        """No two are alike, so nothing is saved by storing content once."""
        start = self._chance.randrange(len(self._code) - size)
        return f"{self.new_id()}\n{self._code[start : start + size]}"

    def result(self) -> str:
        return self.text(self._chance.choice(_RESULT_BYTES))


def claude_turn(session: Session, prompt: str) -> Iterator[Row]:
    prompt_id = session.new_id()

    def row(kind: str, message: Row, **more: Any) -> Row:
        place = {"cwd": session.project, "sessionId": session.id, "version": "2.1.358", "gitBranch": "main"}
        ids = {"parentUuid": session.new_id(), "uuid": session.new_id(), "timestamp": session.tick()}
        return {"type": kind, "message": {"role": kind, **message}, **ids, **more, **place}

    def reply(*blocks: Row) -> Iterator[Row]:
        usage = {"input_tokens": 500, "cache_read_input_tokens": INPUT_TOKENS - 500, "output_tokens": OUTPUT_TOKENS}
        shared, request = {"id": session.new_id(), "model": "claude-opus-5", "usage": usage}, session.new_id()
        return (row("assistant", {**shared, "content": [block]}, requestId=request) for block in blocks)

    yield row("user", {"content": prompt}, promptId=prompt_id)
    for step in range(STEPS - 1):
        call_id, output = session.new_id(), session.result()
        name, given = ("Bash", {"command": f"make {step}"}) if step % 2 else ("Read", {"file_path": f"/f{step}.py"})
        use = {"type": "tool_use", "id": call_id, "name": name, "input": given}
        yield from reply({"type": "text", "text": session.text()}, use)
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        yield row("user", {"content": [result]}, promptId=prompt_id, toolUseResult={"stdout": output})
        yield {"type": "last-prompt", "lastPrompt": prompt, "sessionId": session.id}
    yield from reply({"type": "text", "text": session.text()})


def codex_turn(session: Session, prompt: str) -> Iterator[Row]:
    turn_id = session.new_id()

    def row(kind: str, **payload: Any) -> Row:
        return {"timestamp": session.tick(), "type": kind, "payload": payload}

    if not session.turns:
        yield row("session_meta", id=session.id, cwd=session.project, git={"branch": "main"})
    yield row("event_msg", type="task_started", turn_id=turn_id)
    yield row("turn_context", turn_id=turn_id, model="gpt-5.5", cwd=session.project)
    said = {"type": "UserMessage", "content": [{"type": "text", "text": prompt}]}
    yield row("event_msg", type="item_completed", item=said)
    for step in range(STEPS):
        call_id, words, usage = session.new_id(), session.text(), {"input_tokens": INPUT_TOKENS}
        usage["output_tokens"] = OUTPUT_TOKENS
        yield row("event_msg", type="item_completed", item={"type": "AgentMessage", "content": [{"text": words}]})
        yield row("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": words}])
        if uses_tool := step < STEPS - 1:
            given = json.dumps({"cmd": f"make {step}"})
            yield row("response_item", type="function_call", name="exec_command", arguments=given, call_id=call_id)
        yield row("token_usage_record", response_id=session.new_id(), usage=usage, turn_token_usage=usage)
        if uses_tool:
            ran = {"type": "CommandExecution", "id": call_id, "aggregated_output": (output := session.result())}
            yield row("event_msg", type="item_completed", item=ran)
            yield row("response_item", type="function_call_output", call_id=call_id, output=output)
        yield row("event_msg", type="token_count", info={"last_token_usage": usage})
    yield row("event_msg", type="task_complete", turn_id=turn_id)


def gemini_turn(session: Session, prompt: str) -> Iterator[Row]:
    def row(kind: str, content: Any, **more: Any) -> Row:
        return {"id": session.new_id(), "timestamp": session.tick(), "type": kind, "content": content, **more}

    if not session.turns:
        yield {"sessionId": session.id, "projectHash": session.project, "kind": "main"}
    yield row("user", [{"text": prompt}])
    for step in range(STEPS):
        tokens = {"input": INPUT_TOKENS, "output": OUTPUT_TOKENS}
        yield (reply := row("gemini", session.text(), tokens=tokens, model="gemini-3.8-flash"))
        yield {"$set": {"lastUpdated": reply["timestamp"]}}
        if step < STEPS - 1:
            call = {"id": session.new_id(), "name": "read_file", "args": {"file_path": f"f{step}.py"}}
            result = [{"functionResponse": {"id": call["id"], "response": {"output": session.result()}}}]
            yield reply | {"toolCalls": [call | {"status": "scheduled"}]}
            yield reply | {"toolCalls": [call | {"status": "success", "result": result}]}
            yield row("user", result)


FORMATS: dict[str, Callable[[Session, str], Iterator[Row]]] = {
    ".claude/projects/-project/{}.jsonl": claude_turn,
    ".codex/sessions/2026/01/01/rollout-{}.jsonl": codex_turn,
    ".gemini/tmp/project/chats/session-{}.jsonl": gemini_turn,
}


def lines(rows: Iterator[Row]) -> bytes:
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


def write(home: Path, session: Session, pattern: str, size: int) -> Path:
    """Add turns to the session's file until it has `size` bytes."""
    path = home / pattern.format(session.id)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        while file.tell() < size:
            file.write(lines(FORMATS[pattern](session, f"Task {session.turns}: {session.text(100)}")))
            session.turns += 1
    return path
