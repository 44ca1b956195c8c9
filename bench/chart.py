"""The speed-ups as an SVG of bars. It is plain text, so that no plotting library is needed."""

import math
from html import escape
from pathlib import Path

LEFT, ROW, DOUBLING, TOP = 330, 22, 62, 50


def draw(path: str, device: str, ratios: dict[str, dict[str, float]]) -> None:
    """`ratios` has, for each case's title, its speed over each peer's. The best peer is drawn."""
    rows = [
        (title, *min(peers.items(), key=lambda p: p[1])) for title, peers in ratios.items() if peers
    ]
    doublings = math.ceil(math.log2(max(2, *(ratio for *_, ratio in rows))))
    origin, bottom = LEFT + DOUBLING, TOP + ROW * len(rows)
    width = origin + DOUBLING * doublings + 150
    shapes = [
        f'<rect width="{width}" height="{bottom + 30}" fill="white"/>',
        f'<text x="10" y="24" font-size="15">Over the best peer, on {escape(device)}</text>',
    ]
    for power in range(-1, doublings + 1):
        x = origin + DOUBLING * power
        shapes.append(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="{"#ddd" if power else "#444"}"/>')
        shapes.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{2**power}x</text>')
    for number, (title, peer, ratio) in enumerate(rows):
        y, end = TOP + ROW * number, origin + round(DOUBLING * max(math.log2(ratio), -1))
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        shapes += [
            f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{escape(title)}</text>',
            f'<path d="M{origin} {y + 8}H{end}" stroke="{colour}" stroke-width="15"/>',
            f'<text x="{max(end, origin) + 6}" y="{y + 12}">{ratio:.2f}x {escape(peer)}</text>',
        ]
    Path(path).write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" '
        f'font-family="sans-serif" font-size="12">\n' + "\n".join(shapes) + "\n</svg>\n"
    )
