"""The reference workload: seeded OTLP requests shaped like Pydantic AI 2.x traffic.

Fifty conversations run at once. Every model call repeats the history, the system prompt and the
tool definitions, children arrive before their parents, and a request holds one SDK batch.
"""

import itertools
import json
import random
from collections import Counter
from collections.abc import Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

START_NS = 1_790_000_000 * 10**9
CONCURRENT_CONVERSATIONS = 50
MODEL = "gpt-4o-mini"


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Workload:
    """Yields requests; `totals` holds what a correct receiver reports once it has them all."""

    def __init__(self, seed: int = 1, mean_turns: int = 6) -> None:
        self.random = random.Random(seed)
        self.mean_turns = mean_turns
        self.now = START_NS
        self.totals: Counter[str] = Counter()
        letters = "eeeetttaaaooiinnsshrdlcumwfgypbvk"
        words = ["".join(self.random.choices(letters, k=self.random.randint(2, 9))) for _ in range(20_000)]
        words[100:160:10] = ["天氣", "東京", "会話", "café", "데이터", "🙂"]
        self.words = words
        self.zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self.tools = [f"{verb}_{noun}" for verb in ("get", "find") for noun in ("order", "user", "invoice")]
        schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
        self.definitions = compact(
            [{"type": "function", "name": n, "description": self.text(20), "parameters": schema} for n in self.tools]
        )
        self.instructions = {a: compact([{"type": "text", "content": self.text(150)}]) for a in ("support", "billing")}

    def text(self, words: int) -> str:
        count = self.random.randint(words // 2, words * 3 // 2)
        return " ".join(self.random.choices(self.words, cum_weights=self.zipf, k=count))

    def requests(self, spans: int, batch: int = 512) -> Iterator[bytes]:
        stream = self.spans(spans)
        while chunk := list(itertools.islice(stream, batch)):
            request = ExportTraceServiceRequest()
            resource = request.resource_spans.add()
            resource.resource.attributes.add(key="service.name").value.string_value = "workload"
            scope = resource.scope_spans.add()
            scope.scope.name = "pydantic-ai"
            scope.spans.extend(chunk)
            yield request.SerializeToString()

    def spans(self, at_least: int) -> Iterator[Span]:
        live = [self.conversation() for _ in range(CONCURRENT_CONVERSATIONS)]
        while self.totals["spans"] < at_least:
            slot = self.random.randrange(len(live))
            if turn := next(live[slot], None):
                yield from turn
            else:
                live[slot] = self.conversation()

    def conversation(self) -> Iterator[list[Span]]:
        conversation_id = self.random.randbytes(16).hex()
        agent = self.random.choice(list(self.instructions))
        history: list[str] = []
        self.totals["conversations"] += 1
        for _ in range(1 + int(self.random.expovariate(1 / self.mean_turns))):
            yield self.turn(conversation_id, agent, history)

    def turn(self, conversation_id: str, agent: str, history: list[str]) -> list[Span]:
        trace_id, root_id = self.random.randbytes(16), self.random.randbytes(8)
        shared = {
            "gen_ai.agent.name": agent,
            "gen_ai.agent.call.id": self.random.randbytes(16).hex(),
            "gen_ai.conversation.id": conversation_id,
        }
        spans: list[Span] = []

        def emit(operation: str, subject: str, attributes: dict[str, str | int]) -> Span:
            span = Span(trace_id=trace_id, span_id=self.random.randbytes(8), parent_span_id=root_id)
            span.name, span.start_time_unix_nano = f"{operation} {subject}", self.now
            self.now += self.random.randint(5, 900) * 10**6
            span.end_time_unix_nano = self.now
            for key, value in {"gen_ai.operation.name": operation, **shared, **attributes}.items():
                setattr(
                    span.attributes.add(key=key).value, "int_value" if isinstance(value, int) else "string_value", value
                )
            spans.append(span)
            return span

        def chat(parts: list[dict[str, str]], finish: str) -> None:
            prompt = f"[{','.join(history)}]"
            history.append(compact({"role": "assistant", "parts": parts, "finish_reason": finish}))
            usage = {"input_tokens": 500 + len(prompt) // 4, "output_tokens": len(history[-1]) // 4}
            self.totals.update(usage, llm_calls=1)
            emit(
                "chat",
                MODEL,
                {
                    "gen_ai.provider.name": "openai",
                    "gen_ai.request.model": MODEL,
                    "gen_ai.response.model": MODEL,
                    "gen_ai.response.id": f"chatcmpl-{self.random.randbytes(8).hex()}",
                    "gen_ai.tool.definitions": self.definitions,
                    "gen_ai.system_instructions": self.instructions[agent],
                    "gen_ai.input.messages": prompt,
                    "gen_ai.output.messages": f"[{history[-1]}]",
                    **{f"gen_ai.usage.{key}": count for key, count in usage.items()},
                },
            )

        started, first_new = self.now, len(history)
        self.now += 10**6
        history.append(compact({"role": "user", "parts": [{"type": "text", "content": self.text(18)}]}))
        for _ in range(self.random.choice((0, 1, 1, 2))):
            calls = [
                {
                    "type": "tool_call",
                    "id": f"call_{self.random.randbytes(8).hex()}",
                    "name": self.random.choice(self.tools),
                    "arguments": compact({"query": self.text(4)}),
                }
                for _ in range(self.random.choice((1, 1, 2, 3)))
            ]
            chat(calls, "tool_call")
            results = []
            for call in calls:
                result = self.text(50)
                span = emit(
                    "execute_tool",
                    call["name"],
                    {
                        "gen_ai.tool.name": call["name"],
                        "gen_ai.tool.call.id": call["id"],
                        "gen_ai.tool.call.arguments": call["arguments"],
                        "gen_ai.tool.call.result": result,
                    },
                )
                if self.random.random() < 0.02:
                    span.status.code, span.status.message = Status.STATUS_CODE_ERROR, "upstream timed out"
                results.append({"type": "tool_call_response", "id": call["id"], "name": call["name"], "result": result})
            self.totals["tool_calls"] += len(calls)
            history.append(compact({"role": "user", "parts": results}))
        answer = self.text(70)
        chat([{"type": "text", "content": answer}], "stop")
        root = emit(
            "invoke_agent",
            agent,
            {
                "final_result": answer,
                "gen_ai.system_instructions": self.instructions[agent],
                "pydantic_ai.all_messages": f"[{','.join(history)}]",
                "pydantic_ai.new_message_index": first_new,
            },
        )
        root.span_id, root.parent_span_id, root.start_time_unix_nano = root_id, b"", started
        self.totals.update(spans=len(spans), turns=1)
        return spans
