import logging
import stat
from functools import partial
from pathlib import Path

import pytest

from tests.support.sending import post
from turnscope_collector import error_log
from turnscope_schemas.errors import UnavailableError

SAID = "what-the-user" + "-said"


def fail():
    try:
        int(SAID)
    except ValueError as error:
        raise KeyError(SAID) from error


def test_a_bug_in_a_request_is_logged_without_its_message_and_the_reply_names_the_log(start):
    receiver = start()
    log = Path(f"{receiver.store.path}.log")
    assert not log.exists()
    receiver.store.rules = receiver.store.rules._replace(scrub=lambda batch: fail())
    reply = post(receiver.endpoints)
    assert reply.status == 503
    assert str(log).encode() in reply.body
    text = log.read_text()
    assert all(each in text for each in ("KeyError", "caused by builtins.ValueError", ", in fail\n"))
    assert SAID not in text
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("code", "logged"),
    [
        (f"int({SAID!r})", "ValueError"),
        (f"import os; os.write(2, b'{SAID}\\n' * 50_000); os.abort()", "Fatal Python error: Aborted"),
    ],
    ids=["exception", "crash"],
)
def test_what_goes_wrong_in_a_worker_is_logged_too(db, code, logged):
    log = Path(f"{db.store.path}.log")
    with pytest.raises(UnavailableError, match=log.name):
        db.store.receive(partial(exec, code), size=2**20)
    assert logged in log.read_text()
    assert SAID not in log.read_text()


def test_the_log_stays_small_and_leaves_out_what_a_record_says(tmp_path):
    with error_log.writing_to(tmp_path / "a.log"):
        with pytest.raises(KeyError) as failure:
            fail()
        for _ in range(1500):
            logging.getLogger("turnscope_collector.any").error("about %s", SAID, exc_info=failure.value)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.log", "a.log.1"]
    assert all(file.stat().st_size <= 2**18 and SAID not in file.read_text() for file in tmp_path.iterdir())
