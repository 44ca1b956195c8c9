import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

import gcompute
from support.daemon import Daemon

from . import (
    chart,
    clouds,
    clustering,
    corpus,
    expressions,
    memory_bound,
    search,
    service,
    shapes,
    stencils,
)
from .case import Case
from .measure import Bench, show

CASES = [
    case
    for part in (memory_bound, search, corpus, clouds, clustering, stencils, expressions, shapes)
    for case in part.CASES
]
SERVICE_CASES = service.CASES | corpus.SERVICE_CASES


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


def run_case(bench: Bench, case: Case, options: argparse.Namespace) -> dict[str, float]:
    """Returns how many times as fast as each peer it is."""
    job, ratios = case.make(), {}
    args = bench.stage(job)
    ours, result = bench.time_job(job, args)
    bench.check(job, result)
    moved, flops = (result.roofline[key] / ours / job.per / 1e3 for key in ("bytes", "flops"))
    rate = f"{flops:.0f} GFLOP/s" if flops > 20 * moved else f"{moved:.0f} GB/s"
    cells = [case.name, case.title, show(ours), rate, result.variant]
    cells += [f"inertia {np.sum(result.inertia):.6g}"] if "inertia" in result else []
    for name, prepare in ({} if options.no_peers else job.peers).items():
        try:
            theirs = bench.time_peer(job, action := prepare())
            ratios[name] = theirs / ours
            grade = f", {job.grade(action())}" if job.grade else ""
            cells.append(f"{name} {show(theirs)} ({theirs / ours:.2f}x){grade}")
        except ImportError as error:
            cells.append(f"{name} SKIPPED: {error}")
    cells += [f"{name} {value}" for name, value in result.counters.items()]
    print("| " + " | ".join(cells) + " |", flush=True)
    if options.knobs or options.kernels:
        print("  kernels:", breakdown(result))
    for knobs in knob_settings(bench, job.method, result.variant) if options.knobs else ():
        us, tried = bench.time_job(job, args | {"variant": result.variant, "knobs": knobs})
        print(f"  {' '.join(f'{k}={v}' for k, v in knobs.items())}: {show(us)}", breakdown(tried))
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description="gcompute beside its peers.")
    parser.add_argument("names", nargs="*", help="cases to run; the headline ones without any")
    parser.add_argument("--all", action="store_true", help="other shapes and data too")
    parser.add_argument("--device", choices=["gpu", "cpu"], help="the best there is without it")
    parser.add_argument("--portable", action="store_true", help="with vendor_paths off")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--kernels", action="store_true", help="show the time of each kernel")
    parser.add_argument("--knobs", action="store_true", help="also time, unchecked, each knob")
    parser.add_argument("--chart", metavar="FILE", help="draw the speed-ups over the best peer")
    parser.add_argument("--vectors", metavar="FILE", help="real embeddings, as a .npy file")
    options = parser.parse_args()
    if options.vectors:
        os.environ["GCOMPUTE_BENCH_VECTORS"] = options.vectors

    with Daemon(vendor_paths=not options.portable) as daemon, daemon.connect() as client:
        device = next((d for d in client.devices() if options.device in (None, d["kind"])), None)
        if not device:
            parser.error(f"this machine has no {options.device}")
        cases = {case.name: case for case in CASES if case.kind == device["kind"]}
        headlines = {name: case.headline for name, case in cases.items()}
        headlines |= {name: headline for name, (headline, _) in SERVICE_CASES.items()}
        if unknown := set(options.names) - set(headlines):
            parser.error(f"no case {', '.join(unknown)}; there are {', '.join(headlines)}")
        print(f"{device['name']}, {device['compute_units']} units, driver {device['driver']}")
        bench, failures, ratios = Bench(client, daemon.socket, device), 0, {}
        for name in options.names or [n for n, on in headlines.items() if on or options.all]:
            try:
                if name in cases:
                    ratios[cases[name].title] = run_case(bench, cases[name], options)
                for cells in SERVICE_CASES[name][1](bench) if name not in cases else ():
                    print("| " + " | ".join([name, *cells]) + " |", flush=True)
            except (AssertionError, gcompute.Error) as error:
                print(f"| {name} | FAILED: {error}", flush=True)
                failures += 1
            bench.clear()
    if options.chart:
        chart.draw(options.chart, device["name"], ratios)
    sys.exit(failures > 0)


main()
