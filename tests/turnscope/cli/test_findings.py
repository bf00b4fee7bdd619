import json
import shutil

import pytest

import turnscope
from tests.support.recordings import ROOT
from tests.viewer.driver import SMALL, viewing
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings
from turnscope_reader import token_split
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.growth import context_growth


@pytest.fixture(scope="module")
def wasteful(tmp_path_factory, blank_file):
    path = shutil.copyfile(blank_file, tmp_path_factory.mktemp("wasteful") / "a.duckdb")
    with receiving(Settings(path, http_port=0, grpc_port=0)) as running:
        running.store.add(decode_protobuf((ROOT / "sample_traces/findings/001.traces.pb").read_bytes(), "traces"))
        yield path


@pytest.fixture
def reader(wasteful):
    return turnscope.connect(wasteful)._reader


def kinds(command, database, *filter):
    return [row["kind"] for row in json.loads(command("findings", *filter, "--db", database, "--format", "json").out)]


def test_causes_come_dearest_first_and_lead_to_their_evidence(command, wasteful):
    headline, message, about = command("findings", "--db", wasteful).out.splitlines()[:3]
    assert headline == "⚑ the time in returns' instructions lost the cache 5 times, about $0.048"
    assert message.strip() in command("show", about.split()[-1], "--db", wasteful).out
    assert kinds(command, wasteful) == ["cache_miss", "large_result", "loop", "truncated"]


def test_filters_choose_findings_and_the_rows_that_have_them(command, wasteful):
    assert kinds(command, wasteful, "agent:analyst") == ["large_result", "truncated"]
    assert kinds(command, wasteful, "agent:analyst -finding:truncated") == ["large_result"]
    assert kinds(command, wasteful, "agent:nobody") == []
    listed = json.loads(command("list", "finding:cache_miss", "--db", wasteful, "--format", "json").out)
    assert [(row["conversation_id"], row["finding_count"]) for row in listed] == [("returns-sigrid", 5)]
    assert command("findings", "finding:lop", "--db", wasteful).code == 2


def test_a_kind_can_be_switched_off_and_on(command, wasteful):
    assert (
        command("findings", "--off", "loop", "--off", "Cache-Miss", "--db", wasteful).out
        == "Switched off: cache_miss, loop.\n"
    )
    assert {each.kind for each in turnscope.connect(wasteful).findings()} == {"large_result", "truncated"}
    assert "the kinds are cache_miss" in command("findings", "--off", "lop", "--db", wasteful).err
    command("findings", "--on", "loop", "--on", "cache_miss", "--db", wasteful)
    assert [each.kind for each in turnscope.connect(wasteful).findings("parcel-aino", 1)] == ["loop"]


def test_the_json_export_holds_each_turns_findings(command, wasteful):
    [turn] = json.loads(command("show", "parcel-aino", "--format", "json", "--db", wasteful).out)["turns"]
    assert [finding["cause"] for finding in turn["findings"]] == ["same_result"]


def test_input_is_split_among_its_pieces_and_adds_up_to_the_bill(reader, monkeypatch):
    billed = reader.sql("SELECT sum(input_tokens)::BIGINT FROM llm_calls WHERE agent_name = 'analyst'")[0][0].as_py()
    split = token_split.of_conversation(reader, "sales-november")
    shares = {str(piece): tokens / billed for piece, tokens in split.tokens.items()}
    assert sum(split.tokens.values()) == billed
    assert shares.keys() == {"results of list_orders", "history", "tool definitions", "instructions"}
    assert shares["results of list_orders"] > 0.95
    assert token_split.of_filter(reader, parse_filter("agent:analyst")) == split
    assert [call.is_compacted for call in context_growth(reader, "sales-november")] == [False] * 4 + [True]

    monkeypatch.setattr(token_split, "_LARGEST_CALLS", 1)
    monkeypatch.setattr(token_split, "_SAMPLED_CALLS", 2)
    sampled = token_split.of_conversation(reader, "returns-sigrid")
    assert (sampled.calls, sampled.calls_read, sum(sampled.tokens.values())) == (6, 3, sampled.total)
    assert sampled.tokens[token_split.Piece("instructions")] / sampled.total > 0.95


@pytest.mark.slow
async def test_two_keys_lead_from_the_list_to_the_text_that_wasted_most(reader):
    async with viewing(reader, SMALL) as viewer:
        await viewer.sees("⚑5 Can I return")
        await viewer.press("3", "enter")
        assert "“It is 15:06." in viewer.cursor
        await viewer.press("w")
        assert "16.7k tokens in 6 calls, split by estimate" in viewer.text
        assert "Growth of the context" in viewer.text
