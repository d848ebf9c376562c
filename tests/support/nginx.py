"""nginx before two replicas, configured as deploy/README.md shows."""

import re

from tests.support.setups import TESTS


def start_nginx(lab, port, replica_ports):
    page = (TESTS.parent / "deploy/README.md").read_text("utf-8")
    site = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1]
    ports = dict(zip(("8080", "8001", "8002"), (port, *replica_ports), strict=True))
    site = re.sub(r"\b(?:8080|8001|8002)\b", lambda shown: str(ports[shown[0]]), site)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (config := lab.folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}\n"
        f"http {{ access_log off; {scratch}\n{site} }}"
    )
    nginx = lab.start(["nginx", "-p", lab.folder, "-c", config, "-e", "stderr"])
    nginx.logged("using the")  # Its event method, which it chooses once it listens.
    nginx.url = f"http://127.0.0.1:{port}/tools"
    return nginx
