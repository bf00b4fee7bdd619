from tests.collector.clickhouse.cluster.comparing import comparable, reading, rows_of
from tests.support.cases import input_files
from tests.support.recordings import ROOT
from turnscope_collector.clickhouse.shipping import ship_whole
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_reader import token_split
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.findings import causes, finding_counts
from turnscope_reader.queries.growth import context_growth
from turnscope_reader.queries.running import running_steps


def test_findings_running_steps_and_token_splits_are_the_same(url, db):
    for file in [ROOT / "sample_traces/findings/001.traces.pb", *input_files("findings/logfire-pending-cut")]:
        db.store.add(decode_protobuf(file.read_bytes(), "traces"))
    ship_whole(db.store, url)

    def read(source):
        return [
            *(rows_of(source, view) for view in ("findings", "running_steps")),
            *(causes(source.reader, parse_filter(text)) for text in ("", "agent:analyst -finding:truncated")),
            finding_counts(source.reader, ["returns-sigrid"]),
            running_steps(source.reader, ["support-4"]),
            token_split.of_filter(source.reader, parse_filter("finding:*")),
            context_growth(source.reader, "sales-november"),
        ]

    assert all(local := read(db))
    assert comparable(read(reading(url))) == comparable(local)
