"""A Taylor-Green vortex's energy, enstrophy and Q, a heat equation in bricks, and a picture.

It needs gcctl on the PATH for the picture, which it writes to vortex.png.
"""

import subprocess

import numpy as np

import gcompute

SIDE = 64
SPACING = 2 * np.pi / SIDE

VORTEX = """
_x, _y, _z = line[:, None, None], line[:, None], line
u = stack(sin(_x) * cos(_y) * cos(_z), -cos(_x) * sin(_y) * cos(_z), 0)
"""
FIGURES = """
energy = mean(mag(u)**2) / 2
enstrophy = mean(mag(curl(u))**2) / 2
_g = gradient(u)
q = -(_g[0,0]**2 + _g[1,1]**2 + _g[2,2]**2) / 2
q = q - _g[0,1] * _g[1,0] - _g[0,2] * _g[2,0] - _g[1,2] * _g[2,1]
most_q = max(q)
"""


def main() -> None:
    with gcompute.connect() as client:
        line = np.arange(SIDE, dtype=np.float32) * np.float32(SPACING)
        u = client.eval(VORTEX, {"line": line}, into={"u": "vortex.u"}, temporary=True).u
        grid = {"order": 4, "spacing": SPACING, "boundary": "periodic", "temporary": True}
        found = client.call(
            "eval", expression=FIGURES, inputs={"u": u}, into={"q": "vortex.q"}, **grid
        )
        print(f"energy     {found.energy:.5f} (exactly 0.125)")
        print(f"enstrophy  {found.enstrophy:.5f} (exactly 0.375)")
        print(f"largest Q  {found.most_q:.5f} (exactly 1)")

        # Each mode of this field decays as exp(-3t).
        bricks = client.reblock(u[0], 8, into={"output": "vortex.T"}, temporary=True).output
        heat = "T = T + dt * laplacian(T)"
        inputs = {"T": bricks, "dt": 1e-4}
        cooled = client.call(
            "eval", expression=heat, inputs=inputs, steps=500, into={"T": "vortex.T"}, **grid
        ).T
        print(f"peak heat  {client.reduce(cooled, ['max']).max:.5f} (exactly {np.exp(-0.15):.5f})")

        subprocess.run(
            ["gcctl", "eval", "q[:, :, 0]", "q=@vortex.q", "-o", "vortex.png"], check=True
        )


if __name__ == "__main__":
    main()
