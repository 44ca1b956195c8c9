"""The Python client under threads, signals, `close` and `cancel`."""

import contextlib
import itertools
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gcompute
from support.daemon import wait_until

ENDLESS = {"points": np.eye(9), "k": 2, "n_init": 2**30}
ORIGIN = np.zeros((1, 1), "f4")
LARGE = np.full((1 << 16, 1), 3, "f4")  # travels in shared memory


def in_thread(function, *args, **keywords):
    """Gives a function that waits for its outcome. A thread that hangs fails only the test."""
    outcome = []

    def run():
        try:
            outcome.append(function(*args, **keywords))
        except Exception as error:
            outcome.append(error)

    threading.Thread(target=run, daemon=True).start()
    return lambda: wait_until(lambda: outcome, 20)[0]


def jobs(client):
    return sum(device["jobs"] for device in client.devices())


@pytest.fixture
def other(daemon):
    connected = daemon.connect()
    yield connected
    in_thread(connected.close)()


@pytest.fixture
def waiting(other):
    """An endless job, and the outcome of a thread that is by now in its result()."""
    reported = threading.Event()
    job = other.submit("kmeans", progress=lambda *_: reported.set(), **ENDLESS)
    outcome = in_thread(job.result)
    assert reported.wait(60)
    return job, outcome


def test_cancel_reaches_a_job_that_another_thread_waits_for(other, waiting):
    job, outcome = waiting
    in_thread(job.cancel)()
    assert isinstance(outcome(), gcompute.CancelledError)
    assert other.reduce([1, 2], ["sum"]).sum == 3


def test_calls_and_close_pass_a_thread_that_waits(client, other, waiting):
    assert in_thread(other.reduce, [1, 2], ["sum"])().sum == 3
    in_thread(other.close)()
    assert isinstance(waiting[1](), gcompute.UnreachableError)
    wait_until(lambda: jobs(client) == 0)
    assert other.reduce([1, 2], ["sum"]).sum == 3


def test_threads_get_their_own_answers_and_progress(stepping_client):
    def work(number):
        threads = set()
        for rows in (1, 60_000, 70_000) * 4:  # a small message, one in pieces, and a region
            result = stepping_client.distance(
                np.full((rows, 1), number, "f4"),
                ORIGIN,
                progress=lambda *_: threads.add(threading.get_ident()),
            )
            assert (result.distance == number**2).all()
        stepping_client.kmeans(
            np.eye(9), 2, n_init=20, progress=lambda *_: threads.add(threading.get_ident())
        )
        return threads - {threading.get_ident()}

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [set()] * 6


def test_a_progress_function_that_raises_stops_its_job(client):
    with pytest.raises(ZeroDivisionError):
        client.kmeans(progress=lambda *_: 1 / 0, **ENDLESS)
    wait_until(lambda: jobs(client) == 0, 10)


def interrupted(action, instant):
    """Raises KeyboardInterrupt at the n-th place in the client where Python would run a signal
    handler: as a function starts, or as a C function returns. False if there are fewer."""
    places = itertools.count()

    def hook(frame, event, argument):
        ours = frame.f_globals["__name__"].startswith("gcompute.")
        if ours and event in ("call", "c_return") and next(places) == instant:
            raise KeyboardInterrupt

    try:
        sys.setprofile(hook)
        action()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(places) > instant


ACTIONS = {
    "long reply": lambda client: client.get("long"),
    "long request": lambda client: client.reduce(LARGE[1:], ["sum"]),
    "staging": lambda client: client.distance(LARGE, ORIGIN),
    "new region": lambda client: client.empty(1 << 18, "u1"),
}


# An exception in a finalizer is only reported, and one in a constructor may leave a file open.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("action", ACTIONS)
def test_ctrl_c_at_every_instant_keeps_the_connection(other, action):
    other.put("long", np.arange(20_000), temporary=True)  # which a new connection would lack
    ACTIONS[action](other)
    files = len(os.listdir("/proc/self/fd"))
    for instant in itertools.count():
        if not interrupted(lambda: ACTIONS[action](other), instant):
            break
        assert other.reduce("long", ["max"]).max == 19_999
    assert instant > 50
    assert (other.distance(LARGE, ORIGIN).distance == 9).all()
    assert (other.get("long") == np.arange(20_000)).all()
    assert len(os.listdir("/proc/self/fd")) <= files
    wait_until(lambda: other.stats().region_bytes <= 10 * LARGE.nbytes, 10)


@contextlib.contextmanager
def alarm(after_s, handler):
    usual = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, after_s)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, TimeoutError])
def test_signals_during_large_replies(other, rng, kind):
    def handler(*_):
        raise kind

    other.put("x", x := np.arange(1 << 18), temporary=True)
    for delay in rng.uniform(1e-5, 5e-3, 60):
        with pytest.raises(kind), alarm(delay, handler):
            while True:
                other.get("x")
        assert in_thread(lambda: (other.get("x") == x).all())() is np.True_


def test_ctrl_c_cancels_the_job_that_is_waited_for(client):
    job = client.submit("kmeans", **ENDLESS)
    with pytest.raises(KeyboardInterrupt), alarm(0.05, signal.default_int_handler):
        job.result()
    with pytest.raises(gcompute.CancelledError):
        job.result()


def test_a_signal_handler_may_cancel(client):
    job = client.submit("kmeans", **ENDLESS)
    with pytest.raises(gcompute.CancelledError), alarm(0.05, lambda *_: job.cancel()):
        job.result()
