"""Runs each kind of job on the best device, and checks its answer against NumPy's."""

from typing import Any

import numpy as np

import gcompute


def show(client: gcompute.Client, title: str, method: str, **args: Any) -> gcompute.Result:
    client.call(method, **args)  # the first run on a device compiles and checks the kernels
    result = client.call(method, **args)
    kernel_us = result.timing["kernel_us"]
    rate = result.roofline["bytes"] / kernel_us / 1e3
    print(f"\n{title}\n  variant {result.variant}: {kernel_us:.0f} us in kernels, {rate:.0f} GB/s")
    return result


def verify(agrees: bool, answer: str) -> None:
    print(f"  {answer}: {'agrees with NumPy' if agrees else 'WRONG'}")
    if not agrees:
        raise SystemExit(1)


def main() -> None:
    rng = np.random.default_rng(0)
    with gcompute.connect() as client:
        print("Device:", client.devices()[0]["name"])

        points, centroid = rng.random((131072, 256), np.float32), rng.random((1, 256), np.float32)
        result = show(
            client,
            "Distance from 131072 points to a centroid",
            "distance",
            points=client.put("points", points),
            centroids=centroid,
        )
        expected = ((points - centroid) ** 2).sum(1, keepdims=True, dtype=np.float64)
        verify(np.allclose(result.distance, expected), f"nearest is {result.distance.argmin()}")

        cloud = rng.standard_normal((4_000_000, 4), np.float32)
        result = show(
            client,
            "Sum, min and max of 4,000,000 four-float vectors",
            "reduce",
            input=client.put("cloud", cloud),
            ops=["sum", "min", "max"],
            axis=0,
        )
        box = [cloud.sum(0, np.float64), cloud.min(0), cloud.max(0)]
        verify(np.allclose([result.sum, result.min, result.max], box), f"max is {result.max}")

        field = rng.random((3, 128, 128, 128), np.float32)
        result = show(
            client,
            "A 3x128^3 field cut into 8^3 bricks",
            "reblock",
            input=client.put("field", field),
            block=8,
            into={"output": "bricks"},
        )
        bricks = field.reshape(3, 16, 8, 16, 8, 16, 8).transpose(0, 1, 3, 5, 2, 4, 6)
        verify(np.array_equal(client.get("bricks").data, bricks), f"shape {result.output.shape}")


if __name__ == "__main__":
    main()
