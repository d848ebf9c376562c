"""Builds a filter, for bubblewrap to load, on the system calls that namespaces do not contain.

A Unix socket in a read-only folder still connects, so none may be made. Connected pairs stay, since
Node and asyncio need them, but not datagram pairs, which can send to any address. io_uring makes
sockets by itself, vsock reaches a virtual machine's host, and keyrings hold the user's tickets.
"""

import errno
import struct
from typing import NamedTuple


class _Numbers(NamedTuple):
    """What one processor's Linux calls itself and these system calls."""

    architecture: int
    socket: int
    socketpair: int
    keyrings: tuple[int, ...]


MACHINES = {
    "x86_64": _Numbers(0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": _Numbers(0xC00000B7, 198, 199, (217, 218, 219)),
}
_IO_URING = (425, 426, 427)
_FIRST_X32_CALL = 0x40000000
_AF_INET, _AF_INET6, _AF_NETLINK = 2, 10, 16
_SOCK_STREAM, _SOCK_SEQPACKET, _SOCK_TYPE_MASK = 1, 5, 0xF

# Classic BPF, and the offsets in struct seccomp_data.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _FAIL_WITH, _KILL = 0x7FFF0000, 0x00050000, 0x80000000


def build_filter(machine: str) -> bytes:
    """Assemble the BPF program for one of `MACHINES`."""
    numbers = MACHINES[machine]
    absent = [_step(_RETURN, _FAIL_WITH | errno.ENOSYS)]
    families = [_step(_LOAD, _FIRST_ARGUMENT), *_only(_AF_INET, _AF_INET6, _AF_NETLINK)]
    pairs = [
        _step(_LOAD, _SECOND_ARGUMENT),
        _step(_AND, _SOCK_TYPE_MASK),
        *_only(_SOCK_STREAM, _SOCK_SEQPACKET),
    ]
    calls = [
        _step(_LOAD, _CALL),
        *_when(_IF_AT_LEAST, _FIRST_X32_CALL, absent),
        *_when(_IF_EQUAL, numbers.socket, families),
        *_when(_IF_EQUAL, numbers.socketpair, pairs),
    ]
    for call in (*_IO_URING, *numbers.keyrings):
        calls += _when(_IF_EQUAL, call, absent)
    calls.append(_step(_RETURN, _ALLOW))
    # A 32-bit program has other numbers for the same calls.
    native = _when(_IF_EQUAL, numbers.architecture, calls)
    return b"".join([_step(_LOAD, _ARCHITECTURE), *native, _step(_RETURN, _KILL)])


def _only(*values: int) -> list[bytes]:
    allowed = [step for each in values for step in _when(_IF_EQUAL, each, [_step(_RETURN, _ALLOW)])]
    return [*allowed, _step(_RETURN, _FAIL_WITH | errno.EACCES)]


def _when(test: int, value: int, steps: list[bytes]) -> list[bytes]:
    return [_step(test, value, skip_if_false=len(steps)), *steps]


def _step(operation: int, value: int, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, 0, skip_if_false, value)
