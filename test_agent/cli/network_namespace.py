"""Moving this program into a network namespace that has loopback only."""

import fcntl
import os
import socket
import struct
import sys

from test_agent.core.errors import SetupError

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_REMEDY = (
    "It needs root or unprivileged user namespaces. Ubuntu allows those after "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, and Docker with `--security-opt seccomp=unconfined`"
)


def seal() -> None:
    """Call it before any thread starts: a namespace holds only the calling thread and what that starts later."""
    if sys.platform != "linux":
        raise SetupError("--sealed needs Linux's network namespaces")
    try:
        _unshare()
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    except ImportError:
        raise SetupError("--sealed needs a Python that has ctypes") from None
    except OSError as error:
        what = f"this system forbids the network namespace for --sealed ({error.strerror}). {_REMEDY}"
        raise SetupError(what) from None


def _unshare() -> None:
    import ctypes  # os.unshare came with Python 3.12

    unshare = ctypes.CDLL(None, use_errno=True).unshare
    user, group = os.geteuid(), os.getegid()
    if unshare(_CLONE_NEWNET) == 0:
        return
    if unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    # The same user as outside, so that files keep their owner and no child takes itself for root.
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
