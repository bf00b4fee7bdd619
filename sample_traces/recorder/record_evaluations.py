"""Records the demo's experiments and scores. The interpreter needs pydantic-evals and Logfire.

python record_evaluations.py INTERPRETER
"""

import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import HTTPServer
from itertools import count
from time import time_ns

from record import HERE, REQUESTS, Endpoint

# Just before the stories, so that the demo's list opens on those.
START = datetime(2026, 12, 25, 15, 20, tzinfo=UTC)


def move(message, nanoseconds):
    for field, value in message.ListFields():
        if field.name.endswith("time_unix_nano"):
            setattr(message, field.name, value + nanoseconds)
        elif field.message_type:
            for each in value if field.is_repeated else [value]:
                move(each, nanoseconds)


def record(interpreter, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("[0-9]*"):
        earlier.unlink()
    shift = int(START.timestamp()) * 10**9 - time_ns()
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.folder, server.numbers = folder, count(1)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "none",
            "OTEL_BSP_SCHEDULE_DELAY": "60000",
            "OTEL_BLRP_SCHEDULE_DELAY": "60000",
            "PAUSE": "0.4",
            "PYTHONPATH": os.pathsep.join(str(HERE.parents[1] / package) for package in ("schemas", "exporter")),
        }
        subprocess.run(
            [interpreter, "agents/with_pydantic_evals.py"], env=os.environ | environment, cwd=HERE, check=True
        )
        server.shutdown()
    for file in folder.glob("[0-9]*"):
        request = REQUESTS[file.name.split(".")[1]].FromString(file.read_bytes())
        move(request, shift)
        # Logfire describes the machine that it runs on.
        for group in request.ListFields()[0][1]:
            kept = [each for each in group.resource.attributes if each.key.startswith(("service.name", "telemetry."))]
            group.resource.CopyFrom(type(group.resource)(attributes=kept))
        file.write_bytes(request.SerializeToString())


if __name__ == "__main__":
    record(sys.argv[1], HERE.parent / "evaluations")
