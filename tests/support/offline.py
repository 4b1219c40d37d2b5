"""A network namespace with only loopback, so that a real agent cannot call out.

As a program, it runs a command in one: `python -m tests.support.offline COMMAND...`.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
_libc = ctypes.CDLL(None, use_errno=True)


def is_offline():
    # Some kernels put idle tunnel devices in every namespace, so look at the routes.
    routes = Path("/proc/thread-self/net/route").read_text().splitlines()[1:]
    routes6 = Path("/proc/thread-self/net/ipv6_route")
    devices = [line.split()[0] for line in routes if line.strip()]
    if routes6.exists():
        devices += [line.split()[-1] for line in routes6.read_text().splitlines()]
    return set(devices) <= {"lo"}


@contextmanager
def offline():
    """It holds for this thread, and for the threads and processes that it starts meanwhile."""
    if os.environ.get("CONTEXT_LSP_TESTS_OFFLINE") and is_offline():
        yield
        return
    with Path("/proc/thread-self/ns/net").open() as outer:
        _unshare(CLONE_NEWNET)
        try:
            _raise_loopback()
            yield
        finally:
            _libc.setns(outer.fileno(), CLONE_NEWNET)


def _unshare(flags):
    if _libc.unshare(flags):
        raise OSError(
            f"No network namespace: {os.strerror(ctypes.get_errno())}. Without root, put "
            "`python -m tests.support.offline` before the command."
        )


def _raise_loopback():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def main():
    user, group = os.getuid(), os.getgid()
    _unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _raise_loopback()
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | {"CONTEXT_LSP_TESTS_OFFLINE": "1"})


if __name__ == "__main__":
    main()
