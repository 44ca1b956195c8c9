"""Finds a daemon, or starts the user's own."""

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


def _start(path: Path, log: Path) -> socket.socket:
    program = shutil.which("gcomputed")
    if not program:
        raise UnreachableError("no daemon is listening, and gcomputed is not on PATH")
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
        if connection := _try(path):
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
        raise UnreachableError(f"no daemon is listening on {path}")
    if connection := _try(SYSTEM_SOCKET) or _try(own_socket()):
        return connection, None
    log = Path(f"{own_socket()}.log")
    return _start(own_socket(), log), log
