"""The official TypeScript client, on two replicas behind nginx."""

import pytest

from tests.support.issuer import free_port
from tests.support.nginx import start_nginx
from tests.support.node import typescript_client

pytestmark = pytest.mark.external

TOKEN = "fake-client-token"


def test_sessions_keep_their_replica_and_new_ones_survive_the_loss_of_one(lab):
    replicas = {
        name: lab.serve(
            clients={"c": {"token": TOKEN}},
            serve={"path_prefix": "/tools"},
            servers={"s": lab.server("stdio", "--name", name)},
        )
        for name in ("one", "two")
    }
    nginx = start_nginx(lab, free_port(), [each.port for each in replicas.values()])

    def replicas_of_three_calls(path):
        done = typescript_client(2, *[("act", {})] * 3, url=nginx.url + path, token=TOKEN)
        return {result["structuredContent"]["name"] for result in done["results"]}

    assert [len(replicas_of_three_calls(path)) for path in ("/sse", "/mcp")] == [1, 1]
    replicas["one"].popen.kill()
    replicas["one"].wait()
    assert [replicas_of_three_calls(path) for path in ("/sse", "/mcp")] == [{"two"}, {"two"}]
