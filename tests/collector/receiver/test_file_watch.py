import os
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.database import Reading
from tests.support.sending import one_turn, post
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import UnavailableError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows does not let an open database be removed")


def span_count(path):
    return Reading(PathReader(path)).value("SELECT count(*) FROM spans")


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["remove", "move", "move the folder", "rename another over it", "copy another over"])
def test_a_receiver_whose_database_is_gone_refuses_says_so_and_harms_no_file(change, tmp_path, caplog):
    path, other = tmp_path / "data" / "a.duckdb", tmp_path / "other" / "a.duckdb"
    if "another" in change:
        with closing(Store(other)):
            pass
    with receiving(Settings(path, http_port=0, grpc_port=0)) as receiver:
        assert post(receiver.endpoints).status == 200
        stored = Reading(receiver.reader).value("SELECT count(*) FROM spans")
        {
            "remove": path.unlink,
            "move": lambda: os.renames(path, other),
            "move the folder": lambda: path.parent.rename(other.parent),
            "rename another over it": lambda: other.replace(path),
            "copy another over": lambda: shutil.copyfile(other, path),
        }[change]()
        until(lambda: "while turnscope had it open" in caplog.text)
        reply = post(receiver.endpoints)
        assert reply.status == 503
        assert str(path).encode() in reply.body
        for reader in [receiver.reader] if "folder" in change else [receiver.reader, PathReader(path)]:
            with pytest.raises(UnavailableError, match="while turnscope had it open"):
                reader.sql("SELECT 1")
    assert not Path(f"{path}.wal").exists()
    if change.startswith("move"):
        assert span_count(other) == stored > 0
    if "another" in change:
        assert span_count(path) == 0


@pytest.mark.slow
def test_what_was_in_a_removed_write_ahead_log_reaches_the_database_file(start, tmp_path):
    receiver = start()
    path, copy = receiver.store.path, tmp_path / "copy.duckdb"
    before = path.stat().st_mtime_ns

    post(receiver.endpoints, one_turn("a"))
    Path(f"{path}.wal").unlink()
    post(receiver.endpoints, one_turn("b"))
    until(lambda: path.stat().st_mtime_ns != before)
    receiver.store.run(lambda tables: shutil.copyfile(path, copy))
    assert span_count(copy) == Reading(receiver.reader).value("SELECT count(*) FROM spans") > 0
