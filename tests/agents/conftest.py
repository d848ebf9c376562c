import sys

import pytest

from tests.support.agent_files import Home
from tests.support.oauth_server import Protected


@pytest.fixture
def home(lab):
    if sys.platform != "linux":
        pytest.skip("the agents' folders are those of Linux")
    return Home(lab)


@pytest.fixture
def protected(lab):
    return Protected(lab.cleanup)
