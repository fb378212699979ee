"""Draws docs/peer.svg from the tables of docs/benchmarks.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
CHART = DOCS / "peer.svg"
_SHOWN = {
    "Launch to a breakpoint, with locals": "Launch to a breakpoint, Python",
    "Step, size of the replies": "A step's replies, Python",
    "Step, with locals": "A step, Python",
}
_OTHER_STEP = re.compile(r"((?!Python).+): mcp-debugger")
_OURS, _THEIRS = "#0b6bcb", "#b9c0c9"
_WIDTH, _LEFT, _BAR, _TOP, _ROW = 720, 240, 390, 44, 36


def _rows() -> list[tuple[str, str, str]]:
    """The label, our figure and the peer's."""
    found = []
    for line in (DOCS / "benchmarks.md").read_text(encoding="utf-8").splitlines():
        name, ours, theirs, *_ = [*(cell.strip() for cell in line.strip("|").split("|")), "", ""]
        if name in _SHOWN:
            found.append((_SHOWN[name], ours, theirs))
        elif step := _OTHER_STEP.fullmatch(name):
            found.append((f"A step, {step[1]}", ours, theirs))
    return found


def _bar(y: int, share: float, colour: str, text: str) -> str:
    width = max(round(_BAR * share), 2)
    return (
        f'<rect x="{_LEFT}" y="{y}" width="{width}" height="13" fill="{colour}"/>'
        f'<text x="{_LEFT + width + 6}" y="{y + 11}">{text}</text>'
    )


def render() -> str:
    rows = _rows()
    height = _TOP + _ROW * len(rows) + 6
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#1c2330">',
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="12" y="24" font-size="14"><tspan fill="{_OURS}" font-weight="bold">haltpoint</tspan>'
        ' beside <tspan fill="#6b7480" font-weight="bold">mcp-debugger</tspan>.'
        " Shorter is better; each pair has its own scale.</text>",
    ]
    for index, (label, *figures) in enumerate(rows):
        y = _TOP + _ROW * index
        amounts = [float(each.split()[0].replace(",", "")) for each in figures]
        parts.append(f'<text x="{_LEFT - 10}" y="{y + 18}" text-anchor="end">{label}</text>')
        parts.append(_bar(y, amounts[0] / max(amounts), _OURS, figures[0]))
        parts.append(_bar(y + 14, amounts[1] / max(amounts), _THEIRS, figures[1]))
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    CHART.write_text(render(), encoding="utf-8", newline="\n")
