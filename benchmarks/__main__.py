from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.server import serving
from benchmarks.traffic import decode_floor, reference

traffic = reference(60_000)
floor = decode_floor(traffic)
print(f"Decode floor: {floor:,.0f} spans/s")
for transport in ("HTTP", "gRPC"):
    with TemporaryDirectory() as folder:
        with serving(Path(folder, "bench.duckdb")) as server:
            rate = traffic.spans / server.ingest_seconds(traffic, transport)
        size = server.database.stat().st_size
        print(f"{transport}: totals exact, {rate:,.0f} spans/s, 1/{floor / rate:.1f} of the floor")
        print(f"{transport}: the database is 1/{traffic.wire_bytes / size:.1f} of the bytes on the wire")
