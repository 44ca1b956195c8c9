"""The result of compare or tune, which can draw itself on the device's roofline."""

from typing import Any

import numpy as np

from .arrays import Result
from .errors import UnsupportedError
from .extras import require


class Comparison(Result):
    def plot(self, axes: Any = None) -> Any:
        """Draws with Matplotlib, on `axes` or a new figure, and returns the axes."""
        require("plot", "matplotlib")
        from matplotlib import pyplot

        timed = sorted((v for v in self.variants if v["median_us"]), key=lambda v: v["median_us"])
        if not timed or not timed[0]["roofline"]["bound"]:
            raise UnsupportedError("the device's ceilings are not known, so there is no roofline")
        axes = axes or pyplot.subplots(figsize=(8, 5), layout="constrained")[1]
        # A job that only moves bytes counts each of them as one operation.
        unit = "FLOP" if timed[0]["roofline"]["flops"] else "op"
        work = [v["roofline"]["flops"] or v["roofline"]["bytes"] for v in timed]
        across = [w / v["roofline"]["bytes"] for w, v in zip(work, timed, strict=True)]
        _draw_roofs(axes, [v["roofline"] for v in timed], across)
        for variant, x, operations, marker in zip(
            timed, across, work, "osD^vPX*ph<>", strict=False
        ):
            low, y, high = (
                operations / variant[k] / 1e3 for k in ("max_us", "median_us", "min_us")
            )
            share = variant["roofline"]["share"]
            label = f"{variant['name']}: {variant['median_us']:,.1f} µs, {share:.0%}"
            axes.errorbar(x, y, [[y - low], [high - y]], fmt=marker, capsize=4, label=label)
        verdict = f"{self.winner} wins" if self.winner else f"a tie: {', '.join(self.fastest)}"
        bound = timed[0]["roofline"]["bound"]
        axes.set(
            title=f"{self.method} on {self.device_name}\n{verdict}; bound by {bound}",
            xlabel=f"{unit} per byte",
            ylabel=f"G{unit}/s",
        )
        axes.grid(alpha=0.3)
        axes.legend(loc="best", title="median time, share of the ceiling", fontsize="small")
        return axes


def _draw_roofs(axes: Any, rooflines: list[dict[str, Any]], across: list[float]) -> None:
    """One roof for each kind of arithmetic that a variant uses."""
    gbps = rooflines[0]["peak_gbps"]
    peaks = sorted({roofline["peak_gflops"] for roofline in rooflines}, reverse=True)
    left, right = min(*across, peaks[-1] / gbps) / 8, max(*across, peaks[0] / gbps) * 8
    source = "cache" if rooflines[0]["in_cache"] else "memory"
    for peak, style in zip(peaks, ["-", "--", ":", "-."], strict=False):
        x = np.array([left, peak / gbps, right])
        label = f"{source} {gbps:,.0f} GB/s, arithmetic {peak:,.0f} GFLOP/s"
        axes.loglog(x, np.minimum(x * gbps, peak), style, color="0.25", label=label)
