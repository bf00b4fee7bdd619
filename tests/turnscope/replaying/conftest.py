import shutil
from contextlib import closing

import pytest

from tests.support.database import Database
from tests.support.pydantic_ai_runs import Studio
from turnscope import replay_async
from turnscope.client import Client


class Stage(Studio):
    """Records runs into a database that the tests share, and replays its own."""

    def __init__(self, db, **settings):
        super().__init__(**settings)
        self.db = db

    async def replay(self, agent, filter=None, **options):
        self.send(self.db.store)
        own = " ".join({result.conversation_id for result in self.results})
        return await replay_async(agent, Client(self.db.reader), filter or own, **options)


@pytest.fixture(scope="package")
def shared_db(tmp_path_factory, sample_file):
    with closing(Database(shutil.copyfile(sample_file, tmp_path_factory.mktemp("replays") / "a.duckdb"))) as database:
        yield database


@pytest.fixture
def new_stage(shared_db):
    return lambda **settings: Stage(shared_db, **settings)


@pytest.fixture
def stage(new_stage):
    return new_stage()
