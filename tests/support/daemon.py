"""A real gcomputed on a temporary socket."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import gcompute

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GCOMPUTE_BUILD", ROOT / "build/release")).resolve()
GCOMPUTED = BUILD / "gcomputed"
GCCTL = BUILD / "gcctl"
CACHE = Path(os.environ.get("GCOMPUTE_TEST_CACHE", BUILD.parent / "kernel-cache"))
SANITIZERS = {
    # Shims and Oclgrind are preloaded ahead of ASan, and NVIDIA's driver maps into its shadow gap.
    "ASAN_OPTIONS": "verify_asan_link_order=0:protect_shadow_gap=0:use_sigaltstack=0",
    "LSAN_OPTIONS": f"suppressions={ROOT}/tests/support/driver_leaks.txt:print_suppressions=0",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}


def choose(variant):
    """The options that run a variant: on the default device, unless it is made for CPUs."""
    return {"variant": variant, "device": "cpu" if variant in ("lanes", "rows") else None}


def wait_until(condition, timeout_s=60):
    give_up = time.monotonic() + timeout_s
    while not (outcome := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.005)
    return outcome


class Daemon:
    def __init__(self, env=None, wrapper=(), folder=None, **config):
        self.owns_folder = folder is None
        self.folder = Path(folder or tempfile.mkdtemp(prefix="gc"))  # short enough for a socket
        self.socket = self.folder / "s"
        self.settings = settings = self.folder / "config.yaml"
        # Saving programs and measuring take seconds, so only the tests of those ask for them.
        config = {"cache_programs": False, "measure_ceilings": False} | config
        config = {"cache_dir": CACHE, "state_dir": self.folder / "state"} | config
        settings.write_text("".join(f"{key}: {value}\n" for key, value in config.items()))
        command = [GCOMPUTED, "--socket", self.socket, "--config", settings]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper, *command], stderr=log, env=os.environ | SANITIZERS | (env or {})
            )
        wait_until(lambda: "listening" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def connect(self):
        return gcompute.connect(self.socket)

    def open_files(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def mapped_regions(self):
        return Path(f"/proc/{self.process.pid}/maps").read_text().count("memfd:")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """Stops it. Any crash, leak or sanitizer report shows in its exit status."""
        expected = self.process.poll() if self.process.returncode is not None else 0
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(60) == expected, self.log
        finally:
            self.process.kill()
            if self.owns_folder:
                shutil.rmtree(self.folder)
