"""The sample traces as requests, whole or as a balancer would split them."""

import json
from collections import defaultdict
from typing import NamedTuple

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.recordings import RECORDINGS
from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.protobuf import decode_protobuf


class Request(NamedTuple):
    signal: str
    encoding: str
    body: bytes

    def decoded(self):
        return decode_protobuf(self.body, self.signal) if self.encoding == "pb" else decode_json(self.body)

    def only(self, is_kept):
        """Without the spans and log records whose trace id `is_kept` rejects."""
        return self._replace(body=(_only_protobuf if self.encoding == "pb" else _only_json)(self, is_kept))


def sample_requests():
    """Protobuf requests can be joined end to end, which saves hundreds of commits."""
    requests = []
    for folder in RECORDINGS.values():
        bodies = defaultdict(list)
        for file in sorted(folder.glob("[0-9]*")):
            bodies[tuple(file.name.split(".")[1:])].append(file.read_bytes())
        for (signal, encoding), some in bodies.items():
            if signal != "metrics":
                requests += [
                    Request(signal, encoding, body) for body in ([b"".join(some)] if encoding == "pb" else some)
                ]
    return requests


def _only_protobuf(request, is_kept):
    if request.signal == "traces":
        message = ExportTraceServiceRequest.FromString(request.body)
        lists = [scope.spans for resource in message.resource_spans for scope in resource.scope_spans]
    else:
        message = ExportLogsServiceRequest.FromString(request.body)
        lists = [scope.log_records for resource in message.resource_logs for scope in resource.scope_logs]
    for records in lists:
        for place in reversed(range(len(records))):
            if not is_kept(records[place].trace_id.hex()):
                del records[place]
    return message.SerializeToString()


def _only_json(request, is_kept):
    def thinned(node):
        for name in node.keys() & {"spans", "logRecords"}:
            node[name] = [record for record in node[name] if is_kept(record.get("traceId", ""))]
        return node

    return json.dumps(json.loads(request.body, object_hook=thinned)).encode()
