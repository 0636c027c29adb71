import pytest
from keeper import Keeper

from polarwatch.storage.database import connect, migrate


@pytest.fixture
def keeper(one_database_url):
    with connect(one_database_url) as db:
        migrate(db)
        yield Keeper(db, one_database_url)


@pytest.fixture
def each_keeper(db, database_url):
    return Keeper(db, database_url)
