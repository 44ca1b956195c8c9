"""Budgets, quotas, and arrays that move to make room."""

import msgpack
import numpy as np
import pytest

import gcompute
from support.daemon import Daemon, wait_until
from support.peer import Peer

MIB = 1 << 20


def filled(value, mib):
    return np.full(mib * MIB, value, "u1")


def test_idle_arrays_move_to_the_host_and_return():
    with Daemon(memory_budget="8MiB") as daemon, daemon.connect() as client:
        device = client.devices()[0]["id"]
        for value in range(5):
            client.put(f"x{value}", filled(value, 3), device=device)
        assert [entry["device"] for entry in client.call("list").arrays] == ["host"] * 3 + [
            device
        ] * 2
        for value in range(5):
            assert client.reduce(f"x{value}", ["sum"], device=device).sum == value * 3 * MIB
        stats = client.stats()
        assert stats.evictions >= 6 and stats.devices[0]["peak_bytes"] <= 8 * MIB
        for array in client.list():
            client.drop(array)
        assert client.stats().spilled_bytes == 0


def test_making_room_looks_at_no_array_that_has_left_the_device():
    with Daemon(memory_budget="1MiB") as daemon, daemon.connect() as client:
        options = {"array": np.zeros(4096), "device": client.devices()[0]["id"]}
        for number in range(500):
            client.put(f"x{number}", **options)
        stats = client.stats()
        assert 400 < stats.evictions <= stats.eviction_checks < 2 * stats.evictions


def test_what_cannot_fit_is_refused_with_the_sizes_and_nothing_is_dropped():
    with (
        Daemon(memory_budget="8MiB", spill_limit=0, user_quota="1GiB") as daemon,
        daemon.connect() as client,
    ):
        device = client.devices()[0]["id"]
        with pytest.raises(gcompute.TooLargeError, match=r"takes 9 MiB.* is 8 MiB"):
            client.put("x", filled(0, 9))
        assert client.devices()[0]["peak_bytes"] == 0
        client.put("x", filled(7, 5), device=device)
        with pytest.raises(gcompute.TooLargeError, match="5 MiB of the memory_budget"):
            client.put("y", filled(0, 4), device=device)
        assert client.reduce("x", ["min"]).min == 7


def test_jobs_that_fit_alone_succeed_when_sent_together():
    with Daemon(memory_budget="8MiB") as daemon, daemon.connect() as client:
        device = client.devices()[0]["id"]
        for value in range(4):
            client.put(f"x{value}", filled(value, 5), device=device)
        jobs = [
            client.submit("reduce", input=f"x{i % 4}", ops=["max"], device=device)
            for i in range(40)
        ]
        assert [job.result().max for job in jobs] == [0, 1, 2, 3] * 10


def test_jobs_that_wait_for_room_hold_up_no_small_one():
    with Daemon(memory_budget="8MiB", queues=2) as daemon, daemon.connect() as client:
        device = client.devices()[0]["id"]
        client.put("large", filled(1, 7), device=device)
        points = client.put("points", np.eye(512, dtype="f4"), device=device)
        endless = client.submit("kmeans", points=points, k=2, n_init=2**30)
        wait_until(lambda: client.call("list").arrays[0]["device"] == "host")
        waiting = [
            client.submit("reduce", input="large", ops=["max"], device=device) for _ in range(3)
        ]
        assert client.reduce([1, 2], ["sum"], device=device, priority="low").sum == 3
        endless.cancel()
        assert [job.result().max for job in waiting] == [1] * 3


def test_arrays_can_be_read_back_when_all_memory_is_taken():
    config = {"memory_budget": "2MiB", "spill_limit": "2MiB", "user_quota": "9MiB"}
    with Daemon(**config) as daemon, daemon.connect() as client:
        device = client.devices()[0]["id"]
        for value in range(4):
            client.put(f"x{value}", filled(value, 1), device=device)
        assert [client.get(f"x{value}", device=device).max() for value in range(4)] == [0, 1, 2, 3]


def test_a_client_that_stops_reading_holds_a_bounded_share():
    with Daemon() as daemon, daemon.connect() as client:
        client.put("x", filled(1, 16))
        peer = Peer(daemon)
        requests = [[0, 0, "put", [{"name": "y", "array": "x"}]]] + [
            [0, n, "get", [{"name": "y"}]] for n in range(1, 20)
        ]
        peer.socket.sendall(b"".join(map(msgpack.packb, requests)))
        assert peer.read()[1] == 0
        assert client.stats().message_bytes < 150 * MIB
        assert sorted(peer.read()[1] for _ in range(19)) == list(range(1, 20))
        peer.socket.close()


def test_quotas():
    with Daemon(user_quota="4MiB", region_quota="16MiB") as daemon, daemon.connect() as client:
        client.put("x", filled(1, 3))
        client.put("x", filled(2, 4))  # what it replaces is not counted
        with pytest.raises(gcompute.TooLargeError, match="hold 4 MiB of the user_quota of 4 MiB"):
            client.reduce("x", ["sum"], into={"sum": "total"})
        with pytest.raises(gcompute.TooLargeError, match="region_quota of 16 MiB"):
            client.reduce(filled(0, 17), ["sum"])
        client.drop("x")
        assert client.put("y", filled(3, 4)).shape == (4 * MIB,)


def test_large_messages_past_the_limit_are_busy_and_small_ones_go_on():
    with Daemon(message_limit="1MiB") as daemon, daemon.connect() as client:
        client.put("x", filled(1, 2))
        with pytest.raises(gcompute.BusyError, match="message_limit of 1 MiB"):
            client.submit("get", name="x").result()
        peer = Peer(daemon)
        array = {"dtype": "uint8", "shape": [9 * MIB], "data": bytes(9 * MIB)}
        with peer.socket:
            peer.socket.sendall(
                msgpack.packb([0, 1, "put", [{"name": "y", "array": array}]])[:1000]
            )
            assert "message_limit of 1 MiB" in str(peer.read())
            assert peer.read() is None
        assert [entry["name"] for entry in client.call("list").arrays] == ["x"]
        assert client.reduce("x", ["sum"]).sum == 2 * MIB


def test_outputs_never_show_what_a_buffer_held_before(client):
    def outputs(stain):
        for size in (64, 192, 512, 2048, 4096, 6144):
            client.drop(client.put("stain", np.full(size, stain, "u1")))
        grid, rows = np.ones((3, 3, 3), "f4"), np.zeros((5, 2), "f4")
        bricks = client.reblock(grid, 8).output
        results = [bricks.data, client.stencil(bricks, "gradient").output.data]
        results += [
            client.kmeans(rows, 3).centroids,
            client.reduce(np.empty((0, 8)), ["sum"], axis=0).sum,
        ]
        return [result.tobytes() for result in results]

    assert outputs(0x00) == outputs(0xAB)
