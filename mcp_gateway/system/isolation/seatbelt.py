"""Makes the sandbox on macOS: a Seatbelt profile that denies all but what it lists.

A later rule overrides an earlier one. Paths are passed as parameters, so none can add a rule.
"""

import socket
import sys
import tempfile
from pathlib import Path

from mcp_gateway.system.isolation.base import Sandbox
from mcp_gateway.system.isolation.view import Access, FileView, Mode
from mcp_gateway.system.processes import Program

_SYSTEM = (
    # Not all of /System, whose Volumes/Data is another way to the user's files.
    "/bin /sbin /usr/bin /usr/sbin /usr/lib /usr/libexec /usr/share /System/Library "
    "/System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Frameworks "
    "/Library/Developer/CommandLineTools /var/db/timezone /var/db/dyld /var/select /etc/localtime "
    "/etc/hosts /etc/passwd /etc/group /etc/protocols /etc/services /etc/apache2/mime.types "
    "/etc/ssl/cert.pem /etc/ssl/openssl.cnf"
)
_HOMEBREW = ("/opt/homebrew", "/usr/local")
_OF_HOMEBREW = "bin lib opt share Cellar etc/ca-certificates etc/openssl@3/openssl.cnf"

# Any process's environment can be read through kern.procargs2 unless both process-info and
# sysctl-read are narrowed. No Mach service is allowed but the list of users: trustd and
# mDNSResponder would go to the network for the program, and securityd holds the keychain.
_RULES = """\
(version 1)
(deny default)
(deny process-info*)
(allow process-fork process-exec)
(allow process-info* signal (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw." "machdep.cpu." "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.ngroups"
    "kern.secure_kernel" "kern.usrstack64" "kern.version" "sysctl.proc_cputype" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow ipc-posix-sem)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))"""
_FOR_MODE = {
    Mode.READ: "allow file-read*",
    Mode.WRITE: "allow file-read* file-write*",
    Mode.HIDDEN: "deny file-read* file-write*",
}


class Seatbelt(Sandbox):
    """Builds sandbox-exec's command line, and holds the program's temporary folder."""

    trial = (sys.executable, "-I", "-S", "-c", "")
    is_port_shared = True

    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self._listener: socket.socket | None = None
        self._temporary: Path | None = None

    def add_file(self, name: str, data: bytes) -> str:
        path = self._temporary_folder() / name
        path.write_bytes(data)
        return str(path)

    def reserve_port(self) -> int:
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        return int(self._listener.getsockname()[1])

    def wrap(self, program: Program) -> Program:
        access, env = self._access, dict(program.env)
        if self._listener is not None:  # One with no port may outlast this object, and its folder.
            env["TMPDIR"] = str(self._temporary_folder())
            access = Access(access.read, (*access.write, self._temporary_folder()), access.hidden)
        system = [*map(Path, _SYSTEM.split())]
        system += [Path(root, name) for root in _HOMEBREW for name in _OF_HOMEBREW.split()]
        cwd = Path(program.cwd or "/").resolve()
        rules, parameters = [_RULES], []
        for index, (action, extent, path) in enumerate(
            _rules(FileView(access, program, system), cwd)
        ):
            rules.append(f'({action} ({extent} (param "P{index}")))')
            parameters += ["-D", f"P{index}={path}"]
        if self._listener is not None:
            port = self._listener.getsockname()[1]
            rules.append(f'(allow network-outbound (remote tcp "localhost:{port}"))')
        launcher = ["/usr/bin/sandbox-exec", "-p", "\n".join(rules), *parameters, "--"]
        return Program([*launcher, *program.command], env, str(cwd))

    async def receive_listener(self) -> socket.socket | None:
        assert self._listener is not None
        return self._listener.dup()

    def hint(self, stderr: str) -> str:
        return "macOS allows none inside another, so start the gateway outside any sandbox"

    def _temporary_folder(self) -> Path:
        if self._temporary is None:
            folder = tempfile.TemporaryDirectory(prefix="mcp-gateway-", ignore_cleanup_errors=True)
            self._temporary = Path(self.enter_context(folder)).resolve()
        return self._temporary


def _rules(view: FileView, cwd: Path) -> list[tuple[str, str, Path]]:
    layers = list(view.layers())
    rules = []
    for path, mode in layers:
        rules.append((_FOR_MODE[mode], "subpath", path))
        if mode is Mode.READ and view.parent_mode(path) is Mode.WRITE:
            rules.append(("deny file-write*", "subpath", path))
    rules += [("deny file-write-unlink", "literal", path) for path in sorted(view.fixed_folders())]
    # Resolving a path looks at each folder and link on the way, and getcwd opens the folder.
    shown = [cwd, *view.links(), *(path for path, mode in layers if mode is not Mode.HIDDEN)]
    on_the_way = {*view.links(), *(folder for path in shown for folder in path.parents)}
    rules += [("allow file-read-metadata", "literal", path) for path in sorted(on_the_way)]
    return [*rules, ("allow file-read*", "literal", cwd)]
