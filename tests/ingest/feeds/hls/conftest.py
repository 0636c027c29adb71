import pytest
from website import Website


@pytest.fixture
def site():
    with Website() as site:
        yield site
