import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import gcompute
from support.daemon import Daemon

from . import memory_bound, search, stencils
from .case import Case
from .measure import Bench

CASES = [*memory_bound.CASES, *search.CASES, *stencils.CASES]


def show(us: float) -> str:
    return f"{us:.4g} us" if us < 10_000 else f"{us / 1e3:.4g} ms"


def breakdown(result: gcompute.Result) -> str:
    """The last run's kernels, in microseconds."""
    totals: Counter[str] = Counter()
    for event in result.timing["events"]:
        if event["name"] not in ("upload", "download"):
            totals[event["name"]] += event["end_ns"] - event["start_ns"]
    return ", ".join(f"{name} {ns / 1e3:.1f}" for name, ns in totals.items())


def knob_settings(bench: Bench, method: str, variant: str) -> Iterator[dict[str, Any]]:
    described = {m["name"]: m for m in bench.client.call("describe").methods}[method]
    knobs = {v["name"]: v["knobs"] for v in described["variants"]}[variant]
    yield from ({name: value} for name, values in knobs.items() for value in values[1:])


def run_case(bench: Bench, case: Case, options: argparse.Namespace) -> None:
    job = case.make()
    args = bench.stage(job)
    ours, result = bench.time_job(job, args)
    bench.check(job, result)
    moved, flops = (result.roofline[key] / ours / job.per / 1e3 for key in ("bytes", "flops"))
    rate = f"{flops:.0f} GFLOP/s" if flops > 20 * moved else f"{moved:.0f} GB/s"
    cells = [case.name, case.title, show(ours), rate, result.variant]
    for name, prepare in ({} if options.no_peers else job.peers).items():
        try:
            theirs = bench.time_peer(job, prepare())
            cells.append(f"{name} {show(theirs)} ({theirs / ours:.2f}x)")
        except ImportError as error:
            cells.append(f"{name} SKIPPED: {error}")
    cells += [f"{name} {value}" for name, value in result.counters.items()]
    print("| " + " | ".join(cells) + " |", flush=True)
    if options.knobs or options.kernels:
        print("  kernels:", breakdown(result))
    for knobs in knob_settings(bench, job.method, result.variant) if options.knobs else ():
        us, tried = bench.time_job(job, args | {"variant": result.variant, "knobs": knobs})
        print(f"  {' '.join(f'{k}={v}' for k, v in knobs.items())}: {show(us)}", breakdown(tried))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description="gcompute beside its peers.")
    parser.add_argument("names", nargs="*", help="cases to run; the headline ones without any")
    parser.add_argument("--all", action="store_true", help="other shapes and data too")
    parser.add_argument("--device", choices=["gpu", "cpu"], help="the best there is without it")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--kernels", action="store_true", help="show the time of each kernel")
    parser.add_argument("--knobs", action="store_true", help="also time, unchecked, each knob")
    options = parser.parse_args()

    with Daemon() as daemon, daemon.connect() as client:
        device = next((d for d in client.devices() if options.device in (None, d["kind"])), None)
        if not device:
            parser.error(f"this machine has no {options.device}")
        cases = {case.name: case for case in CASES if case.kind == device["kind"]}
        if unknown := set(options.names) - set(cases):
            parser.error(f"no case {', '.join(unknown)}; there are {', '.join(cases)}")
        print(f"{device['name']}, {device['compute_units']} units, driver {device['driver']}")
        bench, failures = Bench(client, device), 0
        for name in options.names or [n for n, c in cases.items() if c.headline or options.all]:
            try:
                run_case(bench, cases[name], options)
            except (AssertionError, gcompute.Error) as error:
                print(f"| {name} | FAILED: {error}", flush=True)
                failures += 1
            bench.clear()
    sys.exit(failures > 0)


main()
