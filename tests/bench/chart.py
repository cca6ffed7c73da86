"""Draws a benchmark's ratios as an SVG bar chart."""

from dataclasses import dataclass
from html import escape

LABEL_WIDTH, BARS_WIDTH, NOTE_WIDTH, ROW_HEIGHT, TOP = 200, 360, 170, 26, 52


@dataclass
class Bar:
    title: str
    ours: float
    theirs: float
    ratio: float


def chart_text(bars: list[Bar]) -> str:
    scale = BARS_WIDTH / max(1, *(bar.ratio for bar in bars))
    width, height = LABEL_WIDTH + BARS_WIDTH + NOTE_WIDTH, TOP + ROW_HEIGHT * len(bars) + 10
    peer = LABEL_WIDTH + scale
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        ' font-family="sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        '<text x="10" y="20" font-weight="bold">Tokens a second, as a multiple of the peer</text>',
        f'<text x="{peer:.0f}" y="{TOP - 10}" text-anchor="middle" fill="#555">peer</text>',
    ]
    for row, bar in enumerate(bars):
        top, end = TOP + row * ROW_HEIGHT, LABEL_WIDTH + bar.ratio * scale
        note = f'{bar.ratio:.2f}&#215; <tspan fill="#555">({bar.ours:.0f} to {bar.theirs:.0f})</tspan>'
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{top + 14}" text-anchor="end">{escape(bar.title)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{end - LABEL_WIDTH:.0f}" height="19" fill="#4c8fd6"/>',
            f'<text x="{max(end, peer) + 6:.0f}" y="{top + 14}">{note}</text>',
        ]
    parts.append(f'<path d="M{peer:.0f} {TOP - 6}V{height - 10}" stroke="black" stroke-dasharray="3"/>')
    return "\n".join([*parts, "</svg>\n"])
