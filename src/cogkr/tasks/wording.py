"""An explanation in words."""

from __future__ import annotations

from collections.abc import Sequence

from cogkr.tasks import text
from cogkr.tasks.results import Record

_BASES = {
    "reasoning": "The evidence below produced the score.",
    "prior": "No stored path or rule supports this: the score rests on the prior alone.",
    "post-hoc": "The evidence below was found afterwards: it did not produce the score.",
}


def statement(ids: Sequence[str], labels: Sequence[str]) -> str:
    head, relation, tail = map(text.named, ids, labels)
    return f"{head} --{relation}--> {tail}"


def basis(reasons: Record) -> str:
    found = reasons.evidence or reasons.basis == "prior"
    return _BASES[reasons.basis] if found else "The search found no path to this answer."


def _remarks(reasons: Record) -> list[str]:
    stored = " The graph stores this fact; it is judged with itself hidden." if reasons.stored else ""
    shares = ", ".join(f"{member} {share:.0%}" for member, share in reasons.shares.items())
    return [
        f"Probability {reasons.probability:.3f}.{stored}",
        basis(reasons) + (f" Shares: {shares}." if shares else ""),
    ]


def _evidence_rows(pieces: Sequence[Record]) -> list[tuple[str, str]]:
    """(weight, line) for each fact and rule; only a piece's first line has the weight."""
    rows = []
    for piece in pieces:
        lines = list(map(statement, piece.facts, piece.labels))
        if rule := piece.rule:
            lines.append(
                f"by the rule {text.printable(rule.text)}, true in {rule.support:,} of {rule.groundings:,} cases"
            )
        rows += [("" if place else f"{piece.weight:.1%}", line) for place, line in enumerate(lines)]
    return rows


def evidence_lines(reasons: Record, limit: int) -> list[str]:
    lines = [f"{weight:>7}  {line}" for weight, line in _evidence_rows(reasons.evidence[:limit])]
    return lines or [f"{'':>7}  {basis(reasons)}"]


def as_text(reasons: Record, limit: int = 5) -> str:
    lines = [statement(reasons.fact, reasons.labels), *_remarks(reasons)]
    if reasons.evidence:
        lines += ["", *evidence_lines(reasons, limit)]
    if (more := len(reasons.evidence) - limit) > 0:
        lines.append(f"{'':>7}  and {more} weaker piece{'s' * (more > 1)}")
    return "\n".join(lines)
