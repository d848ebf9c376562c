"""What `check` says of a server's sandbox: what it allows, and whether it holds."""

import sys
from collections.abc import Iterator
from functools import partial

from mcp_gateway.cli import agent, terminal
from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.config.sandboxed import secret_in
from mcp_gateway.sandbox import files, proof, spawning
from mcp_gateway.system import failures


def show(server: Server, config: Config) -> bool:
    """Returns whether it holds."""
    rows = list(_allowed(server))
    if sys.platform == "linux":
        for path in files.hidden_one_by_one(server, config.settings):
            advice = "is hidden only until it is replaced. Move it out of the listed folders."
            rows.append(("AT RISK", f"{path} {advice}"))
    rows += (("refused", each) for each in spawning.refusals(server))
    try:
        worked = agent.run_until_stopped(partial(proof.try_ways_out, server, config.settings))
    except OSError as error:
        rows.append(("NOT enforced", f"{failures.describe(error)}."))
        holds = False
    else:
        rows += (("CAN" if can else "cannot", attempt) for attempt, can in worked.items())
        holds = not any(worked.values())
    mask = config.new_redactor().text
    terminal.show()
    terminal.table(("Sandbox", server.name), [(key, mask(text)) for key, text in rows])
    return holds


def _allowed(server: Server) -> Iterator[tuple[str, str]]:
    sandbox = server.sandbox
    assert sandbox is not None
    yield "home", str(files.home_of(server))
    yield from (("reads", each) for each in sandbox.read)
    yield from (("writes", each) for each in sandbox.write)
    yield "hosts", ", ".join(sandbox.hosts) or "none"
    for name, credential in sandbox.each_credential().items():
        place = f"?{credential.query}=" if credential.query else credential.header
        hosts = ", ".join(credential.hosts)
        yield "stand-in", f"{name}, swapped in {place or 'Authorization'} for {hosts}"
    replaced = [secret_in(server.env[name]) for name in sandbox.credentials]
    for place in dict.fromkeys(
        each.place
        for each in server.findings
        if each.left is None
        and not any(real in each.value or each.value in real for real in replaced)
        and not each.place.lower().endswith("_proxy")  # The user's own, which the server loses.
    ):
        yield "REAL value", f"{place} has no stand-in"
