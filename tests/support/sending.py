"""Short ways to send to a receiver. `endpoints` may also be an `Owner`."""

import socket
from urllib.parse import urlsplit

import grpc

from tests.support.http import PROTOBUF, request
from tests.support.otlp import spans_request, turn

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def one_turn(label="t", prompt="Hi"):
    return spans_request(turn(label, 0, [], prompt, "Hello"))


def post(endpoints, body=None, headers=None):
    return request(f"{endpoints.http_url}/v1/traces", body or one_turn(), PROTOBUF | (headers or {}))


def channel(endpoints):
    return grpc.insecure_channel(urlsplit(endpoints.grpc_url).netloc)


def call(endpoints, body=None, **options):
    """The status of a gRPC export."""
    with channel(endpoints) as opened:
        try:
            opened.unary_unary(EXPORT)(body or one_turn(), timeout=60, **options)
        except grpc.RpcError as error:
            return error.code()
    return grpc.StatusCode.OK


def begin_post(endpoints, length, more_headers=""):
    """A socket on which an export's headers have been sent, and none of its body."""
    address = urlsplit(endpoints.http_url)
    wire = socket.create_connection((address.hostname, address.port), timeout=60)
    headers = f"Host: localhost\r\nContent-Type: application/x-protobuf\r\nContent-Length: {length}\r\n{more_headers}"
    wire.sendall(f"POST /v1/traces HTTP/1.1\r\n{headers}\r\n".encode())
    return wire


def field(number, content):
    """A length-delimited protobuf field, for requests that the library would refuse to build."""
    length, size = b"", len(content)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content
