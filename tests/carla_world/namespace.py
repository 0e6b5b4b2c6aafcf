"""Holds a network namespace with only loopback in it, until standard input closes.

    unshare --user --map-root-user --net python namespace.py [PORT]...

Standard input is a Unix socket. Down it go a greeting and one listener for each port.
"""

import fcntl
import socket
import struct
import sys

SET_INTERFACE_FLAGS, UP = 0x8914, 1

with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
listeners = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:]]
parent = socket.socket(fileno=0)
socket.send_fds(parent, [b"up"], [listener.fileno() for listener in listeners])
parent.recv(1)
