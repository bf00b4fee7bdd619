"""A bare HTTP client: no proxies, no retries, and no exception for an error status."""

import http.client
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def request(url, body=None, headers=None, method=None):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        connection.request(method or ("GET" if body is None else "POST"), address.path, body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
