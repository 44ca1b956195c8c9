"""Requests recorded under protocol 1. Every later release must give each of them at least the
recorded members, with the recorded values. Add to the recording; never change it."""

from pathlib import Path

import msgpack

from support.daemon import Daemon
from support.peer import Peer

RECORDING = Path(__file__).parents[1] / "fixtures/protocol-1.msgpack"


def covers(got, recorded):
    """A recorded nil stands for any value."""
    if isinstance(recorded, dict):
        return isinstance(got, dict) and all(
            k in got and covers(got[k], v) for k, v in recorded.items()
        )
    if isinstance(recorded, list):
        return len(got) == len(recorded) and all(map(covers, got, recorded))
    return recorded is None or got == recorded


def test_protocol_1():
    pairs = msgpack.unpackb(RECORDING.read_bytes())
    assert len(pairs) >= 20
    with Daemon() as daemon:
        peer = Peer(daemon)
        for request, recorded in pairs:
            peer.socket.sendall(msgpack.packb(request))
            assert covers(reply := peer.read(), recorded), (request, reply)
        peer.socket.close()
