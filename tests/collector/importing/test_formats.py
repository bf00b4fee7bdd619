import codecs
import gzip
import io
import json
from functools import partial

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from tests.collector.importing.files import (
    DOCUMENTS,
    JSON_LINES,
    LINES,
    LOG_REQUEST,
    REQUESTS,
    SPAN_REQUESTS,
    as_json,
    framed,
)
from tests.support.otlp import Trace, spans_request
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch
from turnscope_collector.importing import json_values, splitting, window
from turnscope_collector.importing.decoding import decode_entry
from turnscope_collector.importing.entries import Place, Problem
from turnscope_collector.importing.formats.registry import OTHER_KIND
from turnscope_schemas.errors import InvalidInputError

zstd = partial(pa.compress, codec="zstd", asbytes=True)

EVERYTHING = Batch.joined(
    [*(decode_protobuf(r, "traces") for r in SPAN_REQUESTS), decode_protobuf(LOG_REQUEST, "logs")]
)
INDENTED = [as_json(document, indent=2) for document in DOCUMENTS]


def read(data):
    batches, problems = [], []
    for item in splitting.entries(io.BufferedReader(io.BytesIO(data))):
        if isinstance(item, Problem):
            problems.append(item)
            continue
        try:
            batches.append(decode_entry(item.body))
        except InvalidInputError as error:
            problems.append(Problem(item.place, str(error)))
    return Batch.joined(batches), problems


def metrics():
    data = MetricsData()
    metric = data.resource_metrics.add().scope_metrics.add().metrics.add(name="tokens")
    metric.sum.data_points.add(as_int=1)
    return data.SerializeToString()


FORMS = {
    "lines": JSON_LINES,
    "no last newline": JSON_LINES.rstrip(),
    "bom and crlf": codecs.BOM_UTF8 + JSON_LINES.replace(b"\n", b"\r\n"),
    "blank lines": b"\n\n" + b"\n \t\n  ".join(LINES) + b"\n\n",
    "joined files": b"".join(codecs.BOM_UTF8 + line for line in LINES),
    "indented": b"\n" + b"\n".join(INDENTED),
    "array": as_json(DOCUMENTS),
    "indented array": codecs.BOM_UTF8 + as_json(DOCUMENTS, indent="\t").replace(b"\n", b"\r\n"),
    "array with a request a line": b"[\n" + b",\n".join(LINES) + b"\n]",
    "array that starts with another key": as_json([{"note": 1, **document} for document in DOCUMENTS], indent=1),
    "indented by nothing": b"".join(as_json(document, indent=0) for document in DOCUMENTS),
    "enveloped": as_json({"trace": DOCUMENTS[0]}, indent=1) + as_json([{"result": each} for each in DOCUMENTS[1:]]),
    "tempo": JSON_LINES.replace(b"resourceSpans", b"batches").replace(b"scopeSpans", b"instrumentationLibrarySpans"),
    "with metrics and empty requests": b'{"resourceMetrics":[{}]}\n{}\n[]\n' + JSON_LINES,
    "frames": framed([b"", metrics(), *REQUESTS]),
    "frames of zstd protobuf": framed(map(zstd, REQUESTS)),
    "frames of zstd json": framed(map(zstd, LINES)),
    "gzip": gzip.compress(JSON_LINES),
    "gzip appended to": b"".join(gzip.compress(line + b"\n") for line in LINES),
    "zstd appended to": b"".join(zstd(line + b"\n") for line in LINES),
    "zstd of frames": zstd(framed(REQUESTS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_spans_and_logs(form):
    assert read(FORMS[form]) == (EVERYTHING, [])


@pytest.mark.parametrize("form", FORMS)
def test_a_value_may_straddle_the_edge_of_what_is_in_memory(form, monkeypatch):
    monkeypatch.setattr(window, "_READ_BYTES", 7)
    for module in (window, json_values):
        monkeypatch.setattr(module, "VIEW_BYTES", 64)
    assert read(FORMS[form]) == (EVERYTHING, [])


def test_a_protobuf_request_is_not_taken_for_json_whatever_its_length():
    for length in range(1, 130):
        request = spans_request([Trace().span("x" * length)])
        assert read(request) == (decode_protobuf(request, "traces"), [])


def test_a_protobuf_request_need_not_name_its_signal():
    assert read(gzip.compress(LOG_REQUEST)) == (Batch(logs=EVERYTHING.logs), [])
    assert read(metrics()) == (Batch(), [])


@given(st.integers(1, len(LINES[0]) - 1), st.integers(0, len(LINES)))
def test_a_line_that_was_cut_costs_only_itself(length, position):
    batch, problems = read(b"\n".join([*LINES[:position], LINES[0][:length], *LINES[position:]]))
    assert (batch, [problem.place.line for problem in problems]) == (EVERYTHING, [position + 1])


@pytest.mark.parametrize(
    "bad", [b"INFO started", b"[INFO] started", b"{oops", b'{"level": "info"}', b'{"resourceSpans": 7}', b'{"\xff": 1}']
)
def test_each_bad_line_is_reported_with_its_number(bad):
    batch, problems = read(b"\r\n".join([bad, LINES[0], b"", bad, bad, *LINES[1:]]))
    assert (batch, [problem.place.line for problem in problems]) == (EVERYTHING, [1, 4, 5])


def test_a_broken_indented_request_costs_only_itself():
    broken = INDENTED[0].replace(b'"tests"', b'"tests')
    batch, problems = read(b"\n".join([broken, *INDENTED]))
    assert (batch, len(problems)) == (EVERYTHING, 1)


@pytest.mark.parametrize("form", ["array", "frames", "gzip appended to", "zstd appended to"])
def test_a_file_that_was_cut_gives_what_it_has(form, monkeypatch):
    monkeypatch.setattr(window, "_READ_BYTES", 64)
    batch, problems = read(FORMS[form][:-30])
    assert batch.spans[:4] == EVERYTHING.spans[:4]
    assert problems


@pytest.mark.parametrize(
    "data", [b"a,b\n1,2\n", b"\x89PNG\r\n\x1a\n", b'{"data": []}', b"[1, 2]", JSON_LINES.decode().encode("utf-16")]
)
def test_a_file_of_another_kind_is_told_what_was_expected(data):
    assert [problem.message for problem in read(data)[1]] == [OTHER_KIND]


def test_a_line_that_is_too_large_is_skipped(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_ENTRY_BYTES", 10_000)
    batch, [problem] = read(json.dumps({"resourceSpans": "x" * 2**21}).encode() + b"\n" + JSON_LINES)
    assert (batch, problem.place) == (EVERYTHING, Place(line=1))
    assert "64 MiB" in problem.message


def test_a_decompression_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(window, "_EXPANDED_FREELY_BYTES", 2**20)
    _, [problem] = read(zstd(b"\n" * 2**24))
    assert "expands more than" in problem.message


def test_a_frame_cannot_expand_without_limit(monkeypatch):
    monkeypatch.setattr(splitting, "MAX_ENTRY_BYTES", 10_000)
    _, [problem] = read(framed([zstd(b" " * 20_000)] * 3))
    assert problem.place == Place(frame=1)
    assert "64 MiB" in problem.message


@given(st.sampled_from(list(FORMS)), st.integers(0, 10_000), st.binary(max_size=8))
def test_damage_anywhere_is_a_problem_and_never_a_crash(form, at, noise):
    data = FORMS[form]
    at %= len(data)
    batch, _ = read(data[:at] + noise + data[at + 4 :])
    assert len(batch.spans) <= len(EVERYTHING.spans)
