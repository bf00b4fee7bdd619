"""ClickHouse servers on loopback, from what `scripts/install_clickhouse.sh` unpacked."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[4]
TOOLS = ROOT / ".venv" / "clickhouse"
CLUSTER = "pair"

_CONFIG = """<yandex>
    <logger><level>warning</level><log>{folder}/log</log><errorlog>{folder}/errors</errorlog></logger>
    <listen_host>127.0.0.1</listen_host><http_port>{http_port}</http_port><tcp_port>{tcp_port}</tcp_port>
    <path>{folder}/data/</path><timezone>UTC</timezone><mark_cache_size>67108864</mark_cache_size>
    <users_config>users.xml</users_config><default_profile>default</default_profile>
    <remote_servers><{cluster}>{shards}</{cluster}></remote_servers>{more}
</yandex>"""
_SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
_USER = """<{0}><password>{1}</password><profile>{2}</profile>
    <networks><ip>127.0.0.1</ip></networks><quota>default</quota></{0}>"""
# On a busy machine, one shard may take longer to answer another than the 50 ms that it is given.
_SETTINGS = """<max_threads>2</max_threads><background_pool_size>2</background_pool_size>
    <background_schedule_pool_size>2</background_schedule_pool_size>
    <connect_timeout_with_failover_ms>5000</connect_timeout_with_failover_ms>"""
_USERS = f"""<yandex>
    <profiles><default>{_SETTINGS}</default><reading>{_SETTINGS}<readonly>1</readonly></reading></profiles>
    <quotas><default/></quotas>
    <users>{_USER.format("default", "", "default")}{_USER.format("analyst", "s3cret-wörd", "reading")}</users>
</yandex>"""


def free_ports(count):
    """From below the range that the system hands out, so that a port stays free while its server is down."""
    ports = []
    for port in range(20_000 + os.getpid() % 500 * 20, 32_000):
        with closing(socket.socket()) as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.append(port)
        if len(ports) == count:
            return ports
    raise RuntimeError("no free ports")


class Node:
    def __init__(self, command, environment, ports):
        self._command, self._environment, self._ports = command, {**os.environ, **environment}, ports
        self.address = f"http://127.0.0.1:{ports[0]}"
        self.process = None

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._environment, cwd=ROOT)
        deadline = time.monotonic() + 120
        for port in self._ports:
            while not _is_listening(port):
                assert self.process.poll() is None, "ClickHouse did not start"
                assert time.monotonic() < deadline, "ClickHouse does not listen"
                time.sleep(0.05)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


def _is_listening(port):
    with closing(socket.socket()) as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def debian_cluster(folder, size=2, more=""):
    """Yields one running node for each shard."""
    ports = free_ports(2 * size)
    libraries = ":".join(sorted({str(file.parent) for file in (TOOLS / "debian").rglob("*.so*")}))
    shards = "".join(map(_SHARD.format, ports[size:]))
    with ExitStack() as stack:
        nodes = []
        for http_port, tcp_port in zip(ports[:size], ports[size:], strict=True):
            home = Path(folder, f"node-{http_port}")
            home.mkdir()
            settings = {"http_port": http_port, "tcp_port": tcp_port, "cluster": CLUSTER, "shards": shards}
            (home / "config.xml").write_text(_CONFIG.format(folder=home, more=more, **settings))
            (home / "users.xml").write_text(_USERS, "utf-8")
            command = [TOOLS / "debian/usr/sbin/clickhouse-server", f"--config-file={home}/config.xml"]
            nodes.append(Node(command, {"LD_LIBRARY_PATH": libraries}, [http_port, tcp_port]))
            stack.callback(nodes[-1].kill)
            nodes[-1].start()
        yield nodes


@contextmanager
def current_engine(folder):
    """Yields one node, which is the only shard of its cluster."""
    port, unused_port = free_ports(2)
    command = [
        sys.executable,
        "-m",
        "tests.collector.clickhouse.cluster.chdb_server",
        str(folder),
        str(port),
        str(unused_port),
    ]
    node = Node(command, {"PYTHONPATH": str(TOOLS / "chdb")}, [port])
    try:
        node.start()
        yield [node]
    finally:
        node.kill()
