"""This machine's TCP sockets, as Linux's sock_diag(7) reports them to any user. `ss` reads the same.

Where there is no sock_diag, as on macOS, each function raises `OSError`.
"""

import ctypes
import socket
import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

from test_agent.core.hosts import LOOPBACK

_SOCK_DIAG, _BY_FAMILY, _ERROR, _DONE = 4, 20, 2, 3  # the netlink protocol, and its types of message
_ONE, _ALL = 0x1, 0x301  # the flags of a request
_CLOSED_TCP = 0b101  # the multicast groups, for IPv4 and IPv6
_CONNECTED = ~(1 << 6 | 1 << 10) & 0xFFFF  # every state but TIME_WAIT and LISTEN
_TCP_INFO, _DATA_SEGMENTS = 2, 152  # an attribute, and the offset in it of the counts of segments in and out
_SO_ATTACH_FILTER, _SO_COOKIE = 26, 57
_HEADER = struct.Struct("IHHII")
_MESSAGE = struct.Struct("=B3x4s16s16s4xQ16xI")  # inet_diag_msg
_BUFFER = 1 << 16


class TcpSocket(NamedTuple):
    port: int
    peer_port: int
    is_local: bool  # both ends are on this machine
    cookie: int  # the kernel's id for it
    inode: int  # 0 once no process holds it
    data_segments: int  # sent and received so far


def cookie_of(tcp: socket.socket) -> int:
    return int(struct.unpack("Q", tcp.getsockopt(socket.SOL_SOCKET, _SO_COOKIE, 8))[0])


def client_socket(host: str, port: int, server_port: int) -> TcpSocket | None:
    """The other end of a connection to one of our servers."""
    ends = struct.pack("!HH16s16s", port, server_port, socket.inet_aton(host), socket.inet_aton(LOOPBACK))
    try:
        return next(_ask(socket.AF_INET, _ONE, ends), None)
    except FileNotFoundError:
        if not connected_sockets():  # it raises if sock_diag itself is what is missing
            raise
        return None


def connected_sockets() -> list[TcpSocket]:
    return [each for family in (socket.AF_INET, socket.AF_INET6) for each in _ask(family, _ALL, b"")]


def closed_sockets(ports: Collection[int]) -> socket.socket:
    """A netlink socket that gets a message for each socket that closes with one of these ports at either end.

    It also gets one for a socket that never had a port, which can so mark a moment. Read it with `sockets_in`.
    """
    netlink = _netlink()
    try:
        _keep_only(netlink, [0, *ports])
        netlink.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        netlink.bind((0, _CLOSED_TCP))
    except OSError:
        netlink.close()
        raise
    netlink.setblocking(False)
    return netlink


def sockets_in(data: bytes) -> Iterator[TcpSocket]:
    return (_parsed(body) for kind, body in _messages(data) if kind == _BY_FAMILY)


def _netlink() -> socket.socket:
    if not hasattr(socket, "AF_NETLINK"):
        raise OSError("this system has no sock_diag")
    return socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG)


def _keep_only(netlink: socket.socket, ports: Collection[int]) -> None:
    """With a classic BPF program. On a busy machine, the other sockets could overflow the buffer."""
    load, jump_if_equal, give = 0x28, 0x15, 0x06
    program = []
    for offset in (_HEADER.size + 4, _HEADER.size + 6):
        program.append((load, 0, 0, offset))
        for port in ports:
            program += [(jump_if_equal, 0, 1, port), (give, 0, 0, _BUFFER)]
    program.append((give, 0, 0, 0))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    netlink.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))


def _ask(family: int, flags: int, ends: bytes) -> Iterator[TcpSocket]:
    any_cookie = b"\xff" * 8
    request = struct.pack("=BBBxI40s8s", family, socket.IPPROTO_TCP, _TCP_INFO, _CONNECTED, ends, any_cookie)
    with _netlink() as netlink:
        netlink.settimeout(5)
        netlink.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, flags, 0, 0) + request)
        while True:
            for kind, body in _messages(netlink.recv(_BUFFER)):
                if kind in (_ERROR, _DONE):
                    if code := -struct.unpack_from("i", body)[0]:
                        raise OSError(code, "sock_diag refused")
                    return
                yield _parsed(body)
            if flags == _ONE:
                return


def _messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        length, kind, *_ = _HEADER.unpack_from(data)
        yield kind, data[_HEADER.size : length]
        data = data[_aligned(length) :]


def _parsed(body: bytes) -> TcpSocket:
    family, ports, own, peer, cookie, inode = _MESSAGE.unpack_from(body)
    data_segments, attributes = 0, body[_MESSAGE.size :]
    while attributes:
        length, kind = struct.unpack_from("HH", attributes)
        if kind == _TCP_INFO:
            data_segments = sum(struct.unpack_from("II", attributes, 4 + _DATA_SEGMENTS))
        attributes = attributes[_aligned(length) :]
    first_byte = peer[0] if family == socket.AF_INET else peer[12]  # IPv6 has an IPv4 address at its end
    port, peer_port = struct.unpack("!HH", ports)
    return TcpSocket(port, peer_port, own == peer or first_byte == 127, cookie, inode, data_segments)


def _aligned(length: int) -> int:
    return (length + 3) & ~3
