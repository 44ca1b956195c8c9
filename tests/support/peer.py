"""A client made of stock msgpack alone."""

import fcntl
import mmap
import os
import socket

import msgpack


class Peer:
    def __init__(self, daemon):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(str(daemon.socket))
        self.unpacker = msgpack.Unpacker()

    def send(self, number, method, fd=None, **args):
        message = msgpack.packb([0, number, method, [args]])
        if fd is None:
            self.socket.sendall(message)
        else:
            socket.send_fds(self.socket, [message], [fd])

    def read(self):
        """The next message, or None once the daemon has closed the connection."""
        while (message := next(self.unpacker, None)) is None:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionResetError:
                data = b""
            if not data:
                return None
            self.unpacker.feed(data)
        return message

    def ask(self, method, **args):
        self.send(7, method, **args)
        kind, number, error, result = self.read()
        assert (kind, number) == (1, 7)
        return error or result

    def attach(self, size, seals=fcntl.F_SEAL_SHRINK):
        with open(os.memfd_create("test", os.MFD_ALLOW_SEALING), "r+b") as file:
            file.truncate(size)
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
            writable = not seals & fcntl.F_SEAL_WRITE
            memory = mmap.mmap(file.fileno(), size) if writable and size < 2**30 else None
            return self.ask("attach", fd=file.fileno()), memory
