"""An explanation as a picture: SVG drawn here, or source for Graphviz. Heavier facts get thicker arrows."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len

from cogkr.tasks import text
from cogkr.tasks.layout import Box, Size, lay_out
from cogkr.tasks.results import Record, markup

_MOST_FACTS = 60
_LEAST_SHARE = 0.02  # of the heaviest fact's weight
_WRAP, _MOST_LINES = 24, 3
_LETTER, _LINE = 7.6, 15.0  # of the 12-pixel font, allowing for wide letters
_INK, _FAINT, _EVIDENCE, _CLAIM = "#1c2733", "#66727f", "#4a76a8", "#c2571a"


class _Arrow(NamedTuple):
    source: Hashable
    target: Hashable
    label: str
    weight: float  # a probability for the claim, which comes first


def _scene(reasons: Record) -> tuple[dict[Hashable, tuple[str, str]], list[_Arrow], int]:
    """Each node's (id, label), the arrows, and how many facts were left out. Whole pieces of evidence come first."""
    cited: dict[tuple[str, ...], tuple[list[str], float]] = {}
    for piece in reasons.evidence:
        for fact, labels in zip(map(tuple, piece.facts), piece.labels, strict=True):
            cited[fact] = labels, piece.weight + cited.get(fact, ([], 0.0))[1]
    cited |= {tuple(edge.fact): (edge.labels, edge.weight) for edge in reasons.subgraph}
    least = _LEAST_SHARE * max((weight for _, weight in cited.values()), default=0)
    drawn = [(fact, entry) for fact, entry in cited.items() if entry[1] >= least][:_MOST_FACTS]
    shown = [(tuple(reasons.fact), (reasons.labels, reasons.probability)), *drawn]
    nodes: dict[Hashable, tuple[str, str]] = {}
    arrows = []
    for (head, _, tail), (labels, weight) in shown:
        end = (tail, "again") if head == tail else tail
        nodes |= {head: (head, labels[0]), end: (tail, labels[2])}
        arrows.append(_Arrow(head, end, labels[1], weight))
    return nodes, arrows, len(cited) - len(drawn)


def _wrapped(name: str, lines: int = _MOST_LINES) -> list[str]:
    """A name too long for its box keeps its two ends: the end of an address or a path says most."""
    name, room = text.printable(name), _WRAP * lines
    if len(name) > room:
        name = f"{name[: room // 3]}…{name[room // 3 - room + 1 :]}"
    return textwrap.wrap(name, _WRAP) or [""]


def _captions(arrows: list[_Arrow]) -> list[list[str]]:
    return [
        [*_wrapped(arrow.label), f"{arrow.weight:.1%}" if place else f"probability {arrow.weight:.3f}"]
        for place, arrow in enumerate(arrows)
    ]


def _node_lines(identifier: str, label: str) -> tuple[list[str], list[str]]:
    return _wrapped(label), [] if identifier == label else _wrapped(identifier, 1)


def _thickness(arrows: list[_Arrow]) -> list[float]:
    heaviest = max((arrow.weight for arrow in arrows[1:]), default=0) or 1
    return [1.5, *(0.8 + 4 * arrow.weight / heaviest for arrow in arrows[1:])]


def _size(lines: list[str], padding: float) -> Size:
    return _LETTER * max(map(cell_len, lines)) + 2 * padding, _LINE * len(lines) + padding


def _lines(box: Box, strong: list[str], faint: list[str], colour: str) -> str:
    top = box.y - _LINE * (len(strong) + len(faint) - 1) / 2 + 4
    return "".join(
        f'<text x="{box.x:.1f}" y="{top + _LINE * row:.1f}" fill="{colour if row < len(strong) else _FAINT}">'
        f"{markup(line)}</text>"
        for row, line in enumerate(strong + faint)
    )


def _rectangle(box: Box, width: float, style: str) -> str:
    return (
        f'<rect x="{box.x - width / 2:.1f}" y="{box.y - box.height / 2:.1f}" width="{width:.1f}" '
        f'height="{box.height:.1f}" rx="6" {style}/>'
    )


def _path(route: list[Box]) -> str:
    """Straight through each column and curved between them, stopping short by the length of the arrowhead."""
    side = 1 if route[0].x < route[-1].x else -1
    steps: list[str] = []
    for one, other in pairwise(route):
        start = one.x + side * one.width / 2
        stop = other.x - side * (other.width / 2 + (9 if other is route[-1] else 0))
        # Arrows leave a node above its middle and arrive below it, so that no line seems to have another's head.
        middle, up, down = (start + stop) / 2, one.y - 6 * (one is route[0]), other.y + 6 * (other is route[-1])
        steps.append(
            f"{'L' if steps else 'M'}{start:.1f} {up:.1f}"
            f"C{middle:.1f} {up:.1f} {middle:.1f} {down:.1f} {stop:.1f} {down:.1f}"
        )
    return "".join(steps)


def as_svg(reasons: Record) -> str:
    names, arrows, omitted = _scene(reasons)
    texts, captions = {key: _node_lines(*name) for key, name in names.items()}, _captions(arrows)
    layout = lay_out(
        {key: _size(strong + faint, 12) for key, (strong, faint) in texts.items()},
        [(arrow.source, arrow.target, _size(lines, 3)) for arrow, lines in zip(arrows, captions, strict=True)],
    )
    parts = [
        f'<marker id="cogkr-{colour[1:]}" markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="12" '
        f'refX="1" refY="6" orient="auto"><path d="M0 0L10 6L0 12z" fill="{colour}"/></marker>'
        for colour in (_CLAIM, _EVIDENCE)
    ]
    for place, (route, width) in enumerate(zip(layout.routes, _thickness(arrows), strict=True)):
        colour, dashes = (_EVIDENCE, "none") if place else (_CLAIM, "6 4")
        parts.append(
            f'<path d="{_path(route)}" fill="none" stroke="{colour}" stroke-width="{width:.1f}" stroke-opacity=".75" '
            f'stroke-dasharray="{dashes}" marker-end="url(#cogkr-{colour[1:]})"/>'
        )
    for place, (arrow, box, lines) in enumerate(zip(arrows, layout.labels, captions, strict=True)):
        backing = _rectangle(box, _size(lines, 3)[0], 'fill="white"')
        caption = _lines(box, lines[:-1], lines[-1:], _INK if place else _CLAIM)
        parts.append(f"<g><title>{markup(arrow.label)}</title>{backing}{caption}</g>")
    for key, box in layout.nodes.items():
        fill, stroke = ("#fdeee2", _CLAIM) if key in arrows[0][:2] else ("#eaf1f9", _EVIDENCE)
        frame = _rectangle(box, box.width, f'fill="{fill}" stroke="{stroke}"')
        parts.append(f"<g><title>{markup(text.named(*names[key]))}</title>{frame}{_lines(box, *texts[key], _INK)}</g>")
    footer = f"Weaker facts not drawn: {omitted}." if omitted else ""
    footer = "The score rests on the prior alone." if reasons.basis == "prior" else footer
    parts.append(_lines(Box(0, 0, layout.width / 2, layout.height), [], [footer] if footer else [], _INK))
    width, height = round(layout.width), round(layout.height + _LINE * bool(footer))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="sans-serif" font-size="12" text-anchor="middle">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>\n'
    )


def _dot_text(lines: list[str]) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def as_dot(reasons: Record) -> str:
    names, arrows, _ = _scene(reasons)
    number = {key: place for place, key in enumerate(names)}
    lines = ["digraph explanation {", "  rankdir=LR;", '  node [shape=box, style=rounded, fontname="sans-serif"];']
    lines += [f"  n{number[key]} [label={_dot_text([text.named(*name)])}];" for key, name in names.items()]
    for place, (arrow, caption, width) in enumerate(zip(arrows, _captions(arrows), _thickness(arrows), strict=True)):
        label = _dot_text([text.printable(arrow.label), caption[-1]])
        style = f'color="{_EVIDENCE}"' if place else f'color="{_CLAIM}", style=dashed'
        lines.append(
            f"  n{number[arrow.source]} -> n{number[arrow.target]} [label={label}, penwidth={width:.1f}, {style}];"
        )
    return "\n".join([*lines, "}\n"])
