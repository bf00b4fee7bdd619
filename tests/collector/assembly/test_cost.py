from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from tests.support.otlp import Trace, spans_request
from turnscope_collector.assembly.cost import own_price, premium_over_cache
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.normalised.billing import OwnPrice
from turnscope_collector.privacy.structure import StructureOnly

TOKENS = {"input_tokens": 1_000, "output_tokens": 300}
CLAUDE, LLAMA = "claude-sonnet-4-5", "llama-3.3-70b-versatile"


def assembled(trace, scrub=lambda batch: batch):
    spans = scrub(decode_protobuf(spans_request(trace.spans), "traces")).spans
    [segment] = assemble(spans[0].trace_id, {span.span_id: read_step(span) for span in spans})
    return segment


def call(provider, model, more=None, tokens=(1_000, 300)):
    trace = Trace()
    trace.chat(
        "chat", tokens=tokens, more={"gen_ai.provider.name": provider, "gen_ai.request.model": model, **(more or {})}
    )
    return trace


def listed(segment, vendor, model, usage=TOKENS, context=None):
    at = datetime.fromtimestamp(segment.start_ns / 1e9, UTC)
    price = calc_price(Usage(**usage), model, provider_id=vendor, genai_request_timestamp=at, price_context=context)
    assert price.total_price > 0
    return pytest.approx(float(price.total_price))


@pytest.mark.parametrize(("provider", "model"), [("anthropic", CLAUDE), ("openai", "gpt-4o-mini")])
@pytest.mark.parametrize("input_tokens", [130_213, 400_000])
def test_cost_agrees_with_the_price_library(provider, model, input_tokens):
    cache = {"gen_ai.usage.cache_read.input_tokens": 128_955, "gen_ai.usage.cache_creation.input_tokens": 1_253}
    turn = assembled(call(provider, model, cache, (input_tokens, 300)))
    usage = TOKENS | {"input_tokens": input_tokens, "cache_read_tokens": 128_955, "cache_write_tokens": 1_253}
    assert (turn.usage.input_tokens, turn.usage.cost_usd) == (input_tokens, listed(turn, provider, model, usage))


@pytest.mark.parametrize(("written", "for_an_hour"), [(0, 0), (2_000, 0), (2_000, 500), (2_000, 2_000)])
def test_the_premium_over_the_cache_is_what_reading_would_have_saved(written, for_an_hour):
    cache = {
        "gen_ai.usage.cache_creation.input_tokens": written,
        "gen_ai.usage.cache_creation.ephemeral_1h_input_tokens": for_an_hour,
    }
    missed = assembled(call("anthropic", CLAUDE, cache, (2_000, 300)))
    hit = assembled(call("anthropic", CLAUDE, {"gen_ai.usage.cache_read.input_tokens": 2_000}, (2_000, 300)))
    [placed] = missed.steps
    saved = missed.usage.cost_usd - hit.usage.cost_usd
    assert 2_000 * premium_over_cache(placed.step, placed.usage) == pytest.approx(saved)


@pytest.mark.parametrize(
    ("provider", "model", "attributes", "usage", "context"),
    [
        (
            "anthropic",
            CLAUDE,
            {
                "gen_ai.usage.cache_write.input_tokens": 800,
                "gen_ai.usage.cache_creation.ephemeral_1h_input_tokens": 500,
            },
            {"cache_write_tokens": 800, "cache_write_1h_tokens": 500},
            None,
        ),
        (
            "openai",
            "gpt-realtime",
            {
                "gen_ai.usage.cache_read.input_tokens": 400,
                "gen_ai.usage.audio.cache_read.input_tokens": 350,
                "gen_ai.usage.details.input_audio_tokens": 900,
                "llm.token_count.completion_details.audio": 250,
            },
            {
                "cache_read_tokens": 400,
                "cache_audio_read_tokens": 350,
                "input_audio_tokens": 900,
                "output_audio_tokens": 250,
            },
            None,
        ),
        (
            "openai",
            "gpt-5",
            {"openai.response.service_tier": "flex", "openai.request.service_tier": "priority"},
            {},
            {"service_tier": "flex"},
        ),
        ("anthropic", CLAUDE, {"gen_ai.usage.service_tier": "batch"}, {}, {"processing": "batch"}),
    ],
    ids=["one-hour cache", "audio", "the tier that served it", "batch"],
)
def test_special_rates_agree_with_the_price_library(provider, model, attributes, usage, context):
    turn = assembled(call(provider, model, attributes))
    assert turn.usage.cost_usd == listed(turn, provider, model, TOKENS | usage, context)
    assert assembled(call(provider, model, attributes), StructureOnly()).usage == turn.usage


@pytest.mark.parametrize(
    ("provider", "model", "host", "vendor", "name"),
    [
        ("openai", LLAMA, "api.groq.com", "groq", LLAMA),
        ("openai", "openai/gpt-oss-120b", "https://api.groq.com/openai/v1", "groq", "openai/gpt-oss-120b"),
        ("openai", CLAUDE, "gateway.example", "anthropic", CLAUDE),
        ("openai", f"anthropic/{CLAUDE}", None, "anthropic", CLAUDE),
        ("openai", "deepseek-chat", None, "deepseek", "deepseek-chat"),
        ("deepseek", "deepseek-chat", "localhost", "deepseek", "deepseek-chat"),
        ("litellm", f"groq/{LLAMA}", None, "groq", LLAMA),
        ("litellm", "openrouter/openai/gpt-4o", None, "openrouter", "openai/gpt-4o"),
        ("gcp.vertex.agent", "openai/gpt-4o", None, "openai", "gpt-4o"),
        ("gcp.gemini", "models/gemini-2.5-flash", None, "google", "gemini-2.5-flash"),
        ("anthropic", f"us.anthropic.{CLAUDE}-20250929-v1:0", None, "aws", f"us.anthropic.{CLAUDE}-20250929-v1:0"),
        (None, "bedrock/converse/amazon.nova-pro-v1:0", None, "aws", "amazon.nova-pro-v1:0"),
        ("aws.bedrock", "nova-pro-v1:0", None, "aws", "amazon.nova-pro-v1:0"),
    ],
)
def test_a_call_is_priced_by_the_vendor_that_billed_it(provider, model, host, vendor, name):
    turn = assembled(call(provider, model, {"server.address": host}))
    assert (turn.usage.cost_usd, turn.unpriced_call_count) == (listed(turn, vendor, name), 0)


@pytest.mark.parametrize(
    ("provider", "model", "host"),
    [
        ("openai", "our-own-model", None),
        ("ollama", "mistral-small", None),
        ("openai", "deepseek-r1:8b", None),
        ("openai", "gpt-4o", "localhost:11434"),
        ("openai", "deepseek-chat", "10.0.0.7"),
        ("openai", "openai/gpt-oss-120b", "gpu-box"),
        ("openai", "mistralai/mistral-small-latest", None),
        ("litellm", "hosted_vllm/deepseek-chat", None),
        ("groq", "deepseek-chat", None),
    ],
)
def test_a_model_is_never_billed_at_another_vendors_price(provider, model, host):
    turn = assembled(call(provider, model, {"server.address": host}))
    assert (turn.usage.cost_usd, turn.unpriced_call_count) == (None, 1)


def test_each_record_of_a_call_adds_what_it_knows_of_the_price():
    trace = call("openai", "gpt-5", {"server.address": "api.openai.com"})
    trace.chat("client", "chat", (1.1, 1.9), tokens=(1_000, 300), more={"openai.response.service_tier": "flex"})
    turn = assembled(trace)
    assert turn.usage.cost_usd == listed(turn, "openai", "gpt-5", context={"service_tier": "flex"})


def test_calls_that_a_total_leaves_out_are_counted():
    trace, priced = Trace(), {"gen_ai.request.model": "gpt-4o"}
    trace.agent("agent")
    trace.chat("priced", "agent", (1, 2), tokens=(5, 1), more=priced)
    trace.chat("unknown model", "agent", (2, 3), tokens=(900_000, 1), more={"gen_ai.request.model": "ours"})
    trace.chat("no usage", "agent", (3, 4), more=priced)
    trace.chat("refused", "agent", (4, 5), more=priced, error="429")
    assert assembled(trace).unpriced_call_count == 2


@pytest.mark.parametrize(("model", "unpriced"), [("gpt-4o", 0), ("ours", 1)])
def test_an_agents_total_stands_in_for_calls_without_one(model, unpriced):
    trace = Trace()
    trace.agent("agent", tokens=(5, 1), more={"gen_ai.request.model": model})
    trace.chat("no usage", "agent")
    assert assembled(trace).unpriced_call_count == unpriced


def test_the_closest_of_ones_own_prices_applies():
    prices = tuple(OwnPrice(name, 1, 1) for name in ("*", "GPT-4o", "gpt-4o-2024-05-13", "gpt-*"))
    models = ("gpt-4o-2024-08-06", "openai/gpt-4o", "gpt-4o-2024-05-13", "gpt-4o-mini", "other")
    assert [own_price(prices, model).model for model in models] == [
        "GPT-4o",
        "GPT-4o",
        "gpt-4o-2024-05-13",
        "gpt-*",
        "*",
    ]
