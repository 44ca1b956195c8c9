"""A real gcomputed on a temporary socket."""

import contextlib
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
GCCTL = Path(os.environ.get("GCOMPUTE_TEST_GCCTL", BUILD / "gcctl"))
CACHE = Path(os.environ.get("GCOMPUTE_TEST_CACHE", BUILD.parent / "kernel-cache"))
SHIM = {"LD_PRELOAD": str(BUILD / "tests/libshim.so")}
MALLOC = {"LD_PRELOAD": library} if (library := os.environ.get("GCOMPUTE_TEST_MALLOC")) else {}
SANITIZERS = {
    # Shims and Oclgrind are preloaded ahead of ASan, and NVIDIA's driver maps into its shadow gap.
    # Short stacks keep the check for leaks quick, when a driver's compiler has left millions.
    "ASAN_OPTIONS": "verify_asan_link_order=0:protect_shadow_gap=0:use_sigaltstack=0:exitcode=66"
    ":malloc_context_size=4:quarantine_size_mb=8:allocator_release_to_os_interval_ms=-1"
    ":intercept_tls_get_addr=0",
    "LSAN_OPTIONS": f"suppressions={ROOT}/tests/support/driver_leaks.txt:print_suppressions=0",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1:exitcode=66",
    "TSAN_OPTIONS": f"suppressions={ROOT}/tests/support/driver_races.txt",
}
# For a daemon with a cache folder of its own, so that only what it stores itself starts cold.
WARM_DRIVERS = {
    "POCL_CACHE_DIR": str(CACHE / "drivers/pocl"),
    "CUDA_CACHE_PATH": str(CACHE / "drivers/nvidia"),
}

SCREENS = ["quantised", "quantised_lanes", "quantised_warpgroups", "warpgroups", "tensor"]
SCREENS += ["tiled", "product", "direct"]


def choose(variant):
    """The options that run a variant: on the default device, unless it is made for CPUs."""
    return {
        "variant": variant,
        "device": "cpu" if variant in ("lanes", "quantised_lanes", "rows") else None,
    }


def wait_until(condition, timeout_s=60):
    give_up = time.monotonic() + timeout_s
    while not (outcome := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.005)
    return outcome


def run_c_program(socket, name, *args):
    """Runs one of the tests' C clients, and gives what it printed."""
    env = os.environ | {"GCOMPUTE_SOCKET": str(socket)}
    done = subprocess.run([BUILD / "tests" / name, *args], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Daemon:
    """Keyword arguments are config keys. It can be started again, on the same folders."""

    def __init__(self, env=None, wrapper=(), program=GCOMPUTED, may_fail=False, **config):
        self.folder = Path(tempfile.mkdtemp(prefix="gc"))  # short enough for a socket
        self.socket, self.state = self.folder / "s", self.folder / "state"
        self.settings = self.folder / "config.yaml"
        self.configure(**config)
        self.command = [*wrapper, program, "--socket", self.socket, "--config", self.settings]
        self.env = os.environ | MALLOC | SANITIZERS | (env or {})
        self.start(may_fail)

    def configure(self, **config):
        # Saving programs and measuring take seconds, so only the tests of those ask for them.
        usual = {"cache_programs": False, "measure_ceilings": False, "cache_size": "16GiB"}
        config = usual | {"cache_dir": CACHE, "state_dir": self.state} | config
        self.settings.write_text("".join(f"{key}: {value}\n" for key, value in config.items()))

    def start(self, may_fail=False):
        (self.folder / "log").unlink(missing_ok=True)  # its predecessor may still be writing
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=self.env)
        wait_until(lambda: "listening" in self.log.lower() or self.process.poll() is not None)
        assert may_fail or self.process.poll() is None, self.log

    def stop(self):
        """A crash, leak or sanitizer report shows in the exit status, unless that was read."""
        expected = self.process.returncode or 0
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(60) == expected, self.log
        finally:
            self.process.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    @property
    def log(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "log").read_text(errors="replace")
        return ""

    def connect(self):
        return gcompute.connect(self.socket)

    def gcctl(self, *args, stdin="", status=0, env=None):
        """Runs gcctl against it, and checks the exit status."""
        env = os.environ | SANITIZERS | {"GCOMPUTE_SOCKET": str(self.socket)} | (env or {})
        done = subprocess.run(
            [GCCTL, *map(str, args)],
            input=stdin,
            env=env,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert (done.returncode, "Sanitizer" in done.stderr) == (status, False), done.stderr
        return done

    def open_files(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def mapped_regions(self):
        return Path(f"/proc/{self.process.pid}/maps").read_text().count("memfd:")

    def resident_bytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * 4096

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        try:
            self.stop()
        finally:
            shutil.rmtree(self.folder)
