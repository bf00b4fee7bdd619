"""Puts as much of ClickHouse's HTTP interface as turnscope uses in front of chdb, the current engine in a library."""

import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import chdb

from tests.collector.clickhouse.cluster.servers import CLUSTER

folder, port, shard_port = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
# Nothing listens on the shard's port: that it equals `tcp_port` makes the shard local.
(folder / "config.xml").write_text(f"""<clickhouse>
    <send_crash_reports><enabled>false</enabled></send_crash_reports><tcp_port>{shard_port}</tcp_port>
    <background_schedule_pool_size>4</background_schedule_pool_size>
    <remote_servers><{CLUSTER}>
        <shard><replica><host>127.0.0.1</host><port>{shard_port}</port></replica></shard>
    </{CLUSTER}></remote_servers>
</clickhouse>""")
ENGINE = f"{folder}/data?config-file={folder}/config.xml"
_OF_HTTP = ("query_id", "wait_end_of_query")


def run(body, settings):
    database, format = settings.pop("database"), settings.pop("default_format", "TabSeparated")
    if insert := settings.pop("query", None):
        (folder / "rows").write_bytes(body)
        statement = insert.replace(" FORMAT ", f" FROM INFILE '{folder}/rows' FORMAT ")
    else:
        statement = body.decode()
    with closing(chdb.connect(ENGINE)) as connection:
        connection.query(f"USE {database}")
        wanted = [f"{name} = {value}" for name, value in settings.items() if name not in _OF_HTTP]
        connection.query(f"SET {', '.join(['max_threads = 1', *wanted])}")
        return connection.query(statement, format).bytes()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        settings = dict(parse_qsl(urlsplit(self.path).query))
        try:
            status, reply = 200, run(body, settings)
        except Exception as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


# The engine stops when its last connection closes.
with closing(chdb.connect(ENGINE)):
    HTTPServer(("127.0.0.1", port), Handler).serve_forever()
