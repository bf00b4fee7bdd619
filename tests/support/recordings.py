"""The recorded requests in `sample_traces/`."""

from pathlib import Path

from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch

ROOT = Path(__file__).parents[2]
RECORDINGS = {file.parent.name: file.parent for file in sorted(ROOT.glob("sample_traces/*/*/expected.json"))}


def batches(name):
    """A recording's requests, decoded, in the order they were sent. Files have names like 001.traces.pb."""
    for file in sorted(RECORDINGS[name].glob("[0-9]*")):
        _, signal, encoding = file.name.split(".")
        yield decode_protobuf(file.read_bytes(), signal) if encoding == "pb" else decode_json(file.read_bytes())


def all_apart():
    """Every recording in one batch, minutes apart. Mocks repeat their response ids, which would make calls one."""
    recordings = sorted((Batch.joined(batches(name)) for name in RECORDINGS), key=_start)
    for number, batch in enumerate(recordings):
        shift = number * 7 * 60 * 10**9
        for span in batch.spans:
            span.start_ns += shift
            span.end_ns += shift
    return Batch.joined(recordings)


def _start(batch):
    return min(span.start_ns for span in batch.spans)
