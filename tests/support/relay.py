"""A socket that passes on bytes and nothing else, as `ssh -L` does."""

import contextlib
import math
import socket
import threading


def _pump(source, sink, room=math.inf):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            if (room := room - len(data)) >= 0:
                sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _relay(near, target, reply_bytes):
    with near, socket.socket(socket.AF_UNIX) as far:
        far.connect(str(target))
        back = threading.Thread(target=_pump, args=(far, near, reply_bytes), daemon=True)
        back.start()
        _pump(near, far)
        back.join()


@contextlib.contextmanager
def forwarded(target, reply_bytes=math.inf):
    """A connection stalls once it has carried that much from the daemon."""
    path = target.with_name("forwarded")

    def accept():
        with contextlib.suppress(OSError):
            while True:
                near = listener.accept()[0]
                threading.Thread(
                    target=_relay, args=(near, target, reply_bytes), daemon=True
                ).start()

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield path
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            path.unlink()
