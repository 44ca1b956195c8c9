"""Finds a daemon, or starts the user's own, by the rules of proto/discovery.c."""

import os
import shutil
import socket
import stat
import subprocess
import threading
import time
from pathlib import Path

from .errors import DeniedError, UnreachableError

SYSTEM_SOCKET = "/run/gcompute/gcompute.sock"
IDLE_EXIT_S = 600
START_TIMEOUT_S = 10
PATIENCE_S = 5


class _SilentError(Exception):
    """A daemon is there, and does not answer."""


def own_socket() -> Path:
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(runtime, "gcompute.sock")
    folder = Path(os.environ.get("TMPDIR") or "/tmp", f"gcompute-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o77:
        raise DeniedError(
            f"{folder} is not a folder private to you; remove it or set XDG_RUNTIME_DIR"
        )
    return folder / "gcompute.sock"


def _try(path: str | Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError as error:
        connection.close()
        if isinstance(error, PermissionError):
            raise DeniedError(f"permission denied on {path}; ask to join its group") from None
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            return None
        raise UnreachableError(f"cannot connect to {path}: {error}") from None
    return connection


def _state_folder() -> str | None:
    for root, rest in [
        (os.environ.get("STATE_DIRECTORY", "").partition(":")[0], ""),
        (os.environ.get("XDG_STATE_HOME", ""), "/gcompute"),
        (os.environ.get("HOME", ""), "/.local/state/gcompute"),
    ]:
        if root.startswith("/"):
            return root + rest
    return None


def _owner(state: str) -> tuple[str, str] | None:
    """The process id and the socket of the daemon that has this state folder."""
    try:
        with open(f"{state}/arrays/owner", "rb") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 0)
            except (BlockingIOError, PermissionError):  # it is locked, so its writer lives
                pid, _, path = os.fsdecode(file.read()).removesuffix("\n").partition(" ")
                return (pid, path) if path else None
    except OSError:
        pass
    return None


def _look() -> socket.socket | None:
    """Raises _SilentError if there is a daemon that does not answer."""
    system = os.environ.get("GCOMPUTE_SYSTEM_SOCKET") or SYSTEM_SOCKET
    if connection := _try(system):
        return connection
    if os.path.lexists(system) or os.path.lexists(f"{system}.lock"):
        raise _SilentError(
            f"the system's daemon does not answer on {system}; start it, or if it is gone for "
            "good, remove that socket and its .lock file"
        )
    if connection := _try(own_socket()):
        return connection
    if not (state := _state_folder()) or not (owner := _owner(state)):
        return None
    if connection := _try(owner[1]):
        return connection
    raise _SilentError(
        f"the daemon that has the arrays in {state} does not answer on {owner[1]}; "
        f"wait for it to stop, or end its process, {owner[0]}"
    )


def _discover() -> socket.socket | None:
    """None only if there is no daemon, so that one which is started hides nobody's arrays."""
    give_up = time.monotonic() + PATIENCE_S
    while True:
        try:
            return _look()
        except _SilentError as error:
            if time.monotonic() > give_up:
                raise UnreachableError(str(error)) from None
        time.sleep(0.01)


def _start(path: Path, log: Path) -> socket.socket:
    program = shutil.which(Path(__file__).parent / "bin/gcomputed") or shutil.which("gcomputed")
    if not program:
        raise UnreachableError(
            "no daemon is listening, and gcomputed is not on PATH or in this install; to use "
            "another machine's, forward its socket and name that in GCOMPUTE_SOCKET"
        )
    with log.open("a") as output:
        daemon = subprocess.Popen(
            [program, "--socket", path, "--idle-exit-s", str(IDLE_EXIT_S)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            start_new_session=True,
        )
    threading.Thread(target=daemon.wait, daemon=True).start()
    give_up = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < give_up:
        if connection := _discover():
            return connection
        if daemon.returncode is not None:  # another client's may be just about to listen
            give_up = min(give_up, time.monotonic() + 0.2)
        time.sleep(0.005)
    raise UnreachableError(f"the daemon did not start: {last_words(log)}")


def last_words(log: Path) -> str:
    return "".join(log.read_text(errors="replace").splitlines()[-1:])


def open_socket(named: str | os.PathLike[str] | None) -> tuple[socket.socket, Path | None]:
    """The connection, and the daemon's log if it was started just now."""
    if path := named or os.environ.get("GCOMPUTE_SOCKET"):
        if connection := _try(os.fspath(path)):
            return connection, None
        raise UnreachableError(
            f"no daemon is listening on {path}; start one with gcomputed --socket"
        )
    if connection := _discover():
        return connection, None
    log = Path(f"{own_socket()}.log")
    return _start(own_socket(), log), log
