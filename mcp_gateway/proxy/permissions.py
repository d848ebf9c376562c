"""What the settings allow a server to receive, read anew so that a change needs no restart."""

import re
from collections.abc import Iterator

from mcp_gateway.config.resolved import Config
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.write_back.decision import Permissions
from mcp_gateway.engine.write_back.places import Record
from mcp_gateway.engine.write_back.readings import Sighting
from mcp_gateway.engine.write_back.sites import Site
from mcp_gateway.proxy.context import Context

_IN_SECRET_FILE = re.compile(r"redact\.secret_files\[(\d+)\]\.?(.*)")


def load_permissions(context: Context) -> Permissions:
    """Read the permissions of the context's one server. Settings that are not valid give none."""
    gateway = context.gateway
    config = gateway.latest_config()
    server = config.servers.get(context.server.name) if config else None
    may_receive = () if server is None or context.server.is_inline else server.may_receive
    configured: dict[str, list[Sighting]] = {}
    for each in _in_secret_files(config, context.client.tags) if config else ():
        configured.setdefault(each.site.text, []).append(each)
    if not (context.settings.clients or context.settings.auth) or context.client.caller.is_local:
        return Permissions(may_receive, configured)
    return Permissions(may_receive, configured, gateway.redactor.holds_known_value)


def _in_secret_files(config: Config, tags: Tags) -> Iterator[Sighting]:
    """List the values that every gateway with these settings holds, whichever showed them."""
    for finding in config.findings:
        place = _IN_SECRET_FILE.fullmatch(finding.place)
        if place and finding.left is None:
            mask = tags.mask(finding.value.encode(errors="surrogatepass"))
            site = Site(mask, "tagged", name=place[2], is_whole=True)
            source = config.settings.redact.secret_files[int(place[1])]
            yield Sighting(site, finding.value, "", source, None, Record({}))
