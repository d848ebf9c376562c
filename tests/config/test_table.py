"""The base class of the tables in gateway.toml."""

import pytest
from rich.pretty import pretty_repr

from mcp_gateway.config.schema import ServerSettings, Settings


@pytest.mark.parametrize("show", [repr, str, pretty_repr])
def test_a_table_shows_no_value(show):
    server = ServerSettings(headers={"Authorization": "fake-token-01"})
    assert "fake" not in show([server, Settings(servers={"crm": server})])


def test_a_table_is_frozen_and_keyword_only():
    with pytest.raises(AttributeError):
        Settings().env_file = ".env"
    with pytest.raises(TypeError):
        Settings(".env")
