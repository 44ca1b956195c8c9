"""The wire, spoken with stock msgpack alone."""

import fcntl
import random
import socket
import struct

import msgpack
import pytest

from support.daemon import Daemon, wait_until
from support.peer import Peer

FLOATS = {"dtype": "float32", "shape": [2, 2], "data": struct.pack("<4f", 1, 2, 3, 4.5)}


@pytest.fixture
def peer(daemon):
    connected = Peer(daemon)
    with connected.socket:
        yield connected


def test_a_job_and_its_account(peer):
    assert peer.ask("hello")["protocol"] == 1
    result = peer.ask("reduce", input=FLOATS, ops=["sum", "max"], axis=0)
    assert result["sum"] == {"dtype": "float64", "shape": [2], "data": struct.pack("<2d", 4, 6.5)}
    assert result["device"] == peer.ask("devices")["devices"][0]["id"]
    assert (result["roofline"]["bytes"], result["warnings"]) == (16 + 16 + 8, [])
    timing = result["timing"]
    events = timing["events"]
    assert events[0]["name"] == "upload"
    # NVIDIA's kernels write so small an answer straight to host memory.
    on_nvidia = "NVIDIA" in peer.ask("devices")["devices"][0]["name"]
    assert (events[-1]["name"] == "download") != on_nvidia
    assert all(e["queued_ns"] <= e["start_ns"] <= e["end_ns"] for e in events)
    kernels = [e["end_ns"] - e["start_ns"] for e in events if e["name"].startswith("reduce")]
    assert 0 < timing["kernel_us"] == sum(kernels) / 1e3 < timing["total_us"]
    assert peer.ask("reduce", input=FLOATS, ops=["sum"])["sum"] == 10.5


def test_describe_lists_what_each_method_takes(peer):
    methods = {method["name"]: method for method in peer.ask("describe")["methods"]}
    for name, method in methods.items():
        if required := [field["name"] for field in method["arguments"] if field["required"]]:
            assert peer.ask(name)[1].startswith(f"{required[0]} is missing")
    assert "plain" in [variant["name"] for variant in methods["reduce"]["variants"]]


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"axes": 0}, "invalid", "no argument 'axes'"),
        ({"axis": 1.0}, "invalid", "axis: expected an integer, got a float"),
        ({"axis": 2**64 - 1}, "invalid", "axis: must be at most"),
        ({"ops": []}, "invalid", "ops: is empty"),
        ({"ops": [b"\xff\n"]}, "invalid", "'? ' is not one of sum"),
        ({"priority": -1}, "invalid", "priority: an integer is not one of low, normal, high"),
        ({"input": "absent"}, "not_found", "'absent'"),
        ({"input": "../x"}, "invalid", "is not a name"),
        (
            {"input": FLOATS | {"shape": [5]}},
            "invalid",
            "data has 16 bytes, but float32 [5] takes 20",
        ),
        ({"input": FLOATS | {"shape": [-1]}}, "invalid", "shape: must be at least 0"),
        ({"input": FLOATS | {"shape": [2**40, 0, 2**40]}}, "too_large", "2^48"),
        ({"input": FLOATS | {"shape": [1] * 17}}, "invalid", "the limit is 16"),
        ({"input": FLOATS | {"dtype": "complex64"}}, "invalid", "'complex64' is not one of"),
        ({"input": FLOATS | {"region": 1}}, "invalid", "either data, or region"),
        ({"input": FLOATS | {"strides": []}}, "invalid", "'strides' is not one of"),
        ({"into": {"min": "x"}}, "invalid", "output min: this request does not make it"),
        ({"ops": ["min", "max"], "into": {"min": "x", "max": "x"}}, "invalid", "where min goes"),
        ({"into": {"sum": {"region": 9}}}, "not_found", "no region 9"),
        ({"variant": "fast"}, "invalid", "'fast' is not one of auto, wide"),
        ({"variant": "wide", "knobs": {"depth": 3}}, "invalid", "depth: 3 is not one of"),
        ({"device": "tpu"}, "not_found", "this machine has"),
    ],
)
def test_a_bad_request_fails_alone(peer, change, code, words):
    error = peer.ask("reduce", **{"input": FLOATS, "ops": ["sum"]} | change)
    assert error[0] == code
    assert words in error[1]
    assert peer.ask("hello")["protocol"] == 1


def test_unknown_methods_notifications_and_repeated_keys(peer):
    peer.socket.sendall(msgpack.packb([2, b"nvim_set_client_info", []]))
    assert peer.ask("frobnicate")[0] == "not_found"
    peer.socket.sendall(b"\x94\x00\x01\xa4drop\x91\x82" + b"\xa4name\xa1x" * 2)
    assert "'name' is given twice" in peer.read()[2][1]


@pytest.mark.parametrize(
    ("data", "number", "code"),
    [
        (b"GET / HTTP/1.1\r\n", 0, "invalid"),
        (b"\xc1", 0, "invalid"),
        (b"\x91" * 40 + b"\x00", 0, "invalid"),
        (b"\x94\x00\x05\xa1x\xdd\xff\xff\xff\xff", 5, "too_large"),
        (b"\x94\x00\xcd\x01\x00\xa1x\xc6\x04\x00\x00\x00", 256, "too_large"),
        (b"\xdc\x00\x04\x00\x06\xa1x\xdc\xff\xff", 6, "too_large"),
        (b"\xdd\x00\x00\x00\x04\xcc\x00\x07\xa1x\xdc\xff\xff", 7, "too_large"),
        (b"\x94\x00\xdd\xff\xff\xff\xff", 0, "too_large"),
    ],
)
def test_broken_framing_closes_that_connection(peer, client, data, number, code):
    peer.socket.sendall(data)
    reply = peer.read()
    assert (reply[1], reply[2][0], peer.read()) == (number, code, None)
    assert client.call("hello").protocol == 1


def test_damaged_requests_do_no_harm(daemon, client):
    rng = random.Random(1)
    args = {"input": FLOATS, "ops": ["sum"], "axis": 0, "into": {"sum": "s"}, "dry_run": True}
    for _ in range(1500):
        message = bytearray(msgpack.packb([0, 1, "reduce", [args]]))
        for _ in range(rng.randint(1, 3)):
            message[rng.randrange(len(message))] = rng.randrange(256)
        peer = Peer(daemon)
        with peer.socket:
            peer.socket.sendall(message)
            peer.socket.shutdown(socket.SHUT_WR)
            while reply := peer.read():
                assert reply[2] is None or reply[2][0] in ("invalid", "not_found", "too_large")
    assert client.call("hello").protocol == 1


def test_a_byte_at_a_time_then_half_closed(peer):
    for byte in msgpack.packb([0, 3, "reduce", [{"input": FLOATS, "ops": ["sum"]}]]):
        peer.socket.sendall(bytes([byte]))
    peer.socket.shutdown(socket.SHUT_WR)
    assert (peer.read()[3]["sum"], peer.read()) == (10.5, None)


def test_requests_on_one_name_take_effect_in_order(peer):
    for i in range(60):
        big = {"dtype": "int32", "shape": [30000], "data": struct.pack("<i", i) * 30000}
        peer.send(3 * i, "put", name="x", array=big)
        peer.send(3 * i + 1, "reduce", input="x", ops=["sum"])
        peer.send(3 * i + 2, "drop", name="x")
    replies = {reply[1]: reply[2:] for reply in (peer.read() for _ in range(180))}
    assert not any(error for error, _ in replies.values())
    assert [replies[3 * i + 1][1]["sum"] for i in range(60)] == [30000 * i for i in range(60)]


@pytest.mark.parametrize("offset", [0, 4, 1])
def test_regions_at_any_offset_and_in_place(peer, offset):
    attached, memory = peer.attach(4096)
    place = {"region": attached["region"], "offset": offset}
    memory[offset : offset + 32] = struct.pack("<8f", *range(8))
    grid = {"dtype": "float32", "shape": [2, 2, 2]} | place
    result = peer.ask("reblock", input=grid, block=[2, 2, 1], into={"output": place})
    assert result["output"] == grid | {"shape": [1, 1, 2, 2, 2, 1], "grid": [2, 2, 2]}
    assert struct.unpack_from("<8f", memory, offset) == (0, 2, 4, 6, 1, 3, 5, 7)
    assert "past the end" in peer.ask("reduce", input=grid | {"offset": 4065}, ops=["sum"])[1]
    assert peer.ask("detach", **attached) == {}
    assert peer.ask("reduce", input=grid, ops=["sum"])[0] == "not_found"


def test_regions_that_are_refused(peer):
    assert "needs a memfd" in peer.ask("attach")[1]
    assert "F_SEAL_SHRINK" in peer.attach(4096, seals=0)[0][1]
    assert peer.attach(2**42)[0][0] == "too_large"
    frozen, _ = peer.attach(4096, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE)
    zeros = {"dtype": "float32", "shape": [4]} | frozen
    assert peer.ask("reduce", input=zeros, ops=["sum"])["sum"] == 0
    assert "read-only" in peer.ask("reduce", input=FLOATS, ops=["sum"], into={"sum": frozen})[1]


def test_an_inline_result_past_the_limit(peer):
    rows = {"dtype": "uint8", "shape": [5000, 1], "data": bytes(5000)}
    code, message = peer.ask("distance", points=rows, centroids=rows)
    assert (code, "use into" in message) == ("too_large", True)


def test_clients_that_leave_mid_job_leak_nothing():
    with Daemon(step_us=1) as daemon, daemon.connect() as client:
        client.distance([[1.0]], [[1.0]], variant="plain")
        files = daemon.open_files()
        for _ in range(5):
            peer = Peer(daemon)
            attached, _memory = peer.attach(2**24)
            rows = {"dtype": "float64", "shape": [4096, 512]} | attached
            for number in range(3):
                peer.send(
                    number,
                    "distance",
                    points=rows,
                    centroids=rows,
                    variant="plain",
                    into={"distance": "table"},
                    progress=True,
                )
            assert peer.read()[:2] == [2, "progress"]
            peer.send(9, "hello", fd=0)  # a descriptor that nothing claims
            peer.socket.close()
        wait_until(lambda: not any(d["jobs"] or d["used_bytes"] for d in client.devices()))
        wait_until(lambda: (daemon.open_files(), daemon.mapped_regions()) == (files, 0))
        assert client.list() == []


def test_a_client_that_never_reads_is_not_read(peer, client):
    peer.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for number in range(100_000):
            peer.send(number, "describe")
    assert client.call("hello").protocol == 1
