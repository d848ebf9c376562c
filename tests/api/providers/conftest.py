import pytest

from tests.support.recorder import recording


@pytest.fixture
def recorder():
    with recording() as recorder:
        yield recorder
