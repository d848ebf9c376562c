import base64

import pytest

from tests.support.node import typescript_client
from tests.support.setups import SDK_SERVER, file_name

pytestmark = pytest.mark.external

TOKEN = "fake-client-token"


@pytest.mark.parametrize("sdk", [1, 2])
@pytest.mark.parametrize("path", ["/sse", "/mcp"])
def test_it_gets_a_10_mb_file_from_serve(lab, sdk, path):
    server = {"command": SDK_SERVER[0], "args": SDK_SERVER[1:]}
    gateway = lab.serve(servers={"s": server}, clients={"c": {"token": TOKEN}})
    calls = [("add", {"a": 1, "b": 2}), ("export", {"uri": "https://h.test/7", "size": 10_000_000})]
    total, export = typescript_client(sdk, *calls, url=gateway.url + path, token=TOKEN)["results"]
    assert total["structuredContent"] == {"result": 3}
    assert file_name(export["content"][0]) == "7.pdf"
    assert len(base64.b64decode(export["content"][0]["resource"]["blob"])) == 10_000_009
