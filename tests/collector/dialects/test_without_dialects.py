"""How far the general rules get with the recordings when dialects are switched off."""

import json

import pytest

from tests.support.assembling import outline, turns_of
from tests.support.recordings import RECORDINGS, batches
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects import general, registry

DIALECTS = registry.DIALECTS


def each_in_turn(batch):
    """A dialect that reads no span of the recording cannot change it."""
    used = {next(each.name for each in DIALECTS if each.claims(span)) for span in batch.spans} - {general.DIALECT.name}
    return [tuple(each for each in DIALECTS if each.name != name) for name in sorted(used)]


def all_at_once(batch):
    return [(general.DIALECT,)]


def counts_right(batch, script):
    scripted = [turn for conversation in script["conversations"] for turn in conversation["turns"]]
    turns = turns_of(batch)
    found = {
        "llm_calls": sum(outline(turn).count("llm") for turn in turns),
        "input_tokens": sum(turn.usage.input_tokens or 0 for turn in turns),
        "output_tokens": sum(turn.usage.output_tokens or 0 for turn in turns),
    }
    known = [key for key in found if all(turn[key] is not None for turn in scripted)]
    return all(found[key] == sum(turn[key] for turn in scripted) for key in known)


@pytest.mark.slow
@pytest.mark.parametrize("switch_off", [each_in_turn, all_at_once])
def test_nine_recordings_in_ten_keep_their_calls_and_tokens(monkeypatch, switch_off):
    wrong = set()
    for name, folder in RECORDINGS.items():
        batch, script = Batch.joined(list(batches(name))), json.loads((folder / "expected.json").read_text("utf-8"))
        for left in switch_off(batch):
            monkeypatch.setattr(registry, "DIALECTS", left)
            if not counts_right(batch, script):
                wrong.add(name)
    print(f"{len(RECORDINGS) - len(wrong)} of {len(RECORDINGS)} recordings, all but {sorted(wrong)}")
    assert len(wrong) <= len(RECORDINGS) // 10, wrong
