import pytest


@pytest.fixture(scope="module")
def agent(shared_lab):
    """One whose files are all converted."""
    return shared_lab.run(name="codex-mcp-client")
