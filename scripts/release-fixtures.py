"""Writes small files for later releases to open, with the answers that they give now.

    python scripts/release-fixtures.py tests/released/VERSION [METHOD...]

Run it once for a release that changes what is written, and never again for that folder. Name the methods if only
theirs are new or have changed.
"""

import json
import signal
import sys
from dataclasses import fields
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import cogkr
from cogkr.core import trainer
from cogkr.models import METHODS, method
from cogkr.web.jobs import Jobs
from cogkr.web.store import Store
from tests import toy

STEPS = 60
FACT = ["h30", "located in", "l16"]
SIZES = ["width", "prior_width", "embedding", "hidden", "relation_width", "entity_width", "embedder_width"]
SMALL = dict.fromkeys(SIZES, 8) | {"batch_size": 64, "vocabulary": 64, "paths": 20, "hops": 2, "filters": 2}
OWN = {
    "ilp": {"base_settings": "width=8"},
    "conve": {"width": 32},
    "ntn": {"slices": 1},
    **{name: {"learning_rate": 0.02} for name in ("cogkr", "cogkr-oneshot", "gmatching", "minerva", "mwalk")},
}
# Settings that change which arrays a file holds.
VARIANTS = {
    "auto": {"shortlist": True},
    "dkrl": {"encoder": "cnn"},
    "ntn": {"words": True},
    "ptranse": {"composition": "rnn"},
    "minerva": {"entity_width": 0},
}
# A method, and the stage that it is stopped in. Stages differ in the state that they keep.
STOPPED = {"cogkr": 0, "auto": 2, "rules": 0, "transe": 0, "pra": 0, "deeppath": 1, "minerva": 0}


def settings(name: str) -> dict:
    known = {field.name for field in fields(method(name).Config)}
    return {key: value for key, value in SMALL.items() if key in known} | OWN.get(name, {})


def answers(path: Path, fact: list[str]) -> dict:
    model = cogkr.load(path)
    reasons = model.explain(*fact)
    return {
        "fact": fact,
        "tails": {row.id: round(row.probability, 6) for row in model.predict(*fact[:2], k=3)},
        "heads": {row.id: round(row.probability, 6) for row in model.predict(None, *fact[1:], k=3)},
        "probability": round(reasons.probability, 6),
        "basis": reasons.basis,
        "evidence": [[round(piece.weight, 4), piece.facts] for piece in reasons.evidence[:1]],
    }


def write_stopped(data: cogkr.Dataset, path: Path, name: str, stage: int) -> None:
    seen = {}

    def press_ctrl_c(progress: trainer.Progress) -> None:
        seen[progress.stage] = progress.steps
        if len(seen) > stage and progress.steps == 2:
            signal.raise_signal(signal.SIGINT)

    trainer._REPORT_SECONDS = -1
    try:
        cogkr.train(data, path, model=name, steps=STEPS // 3, settings=settings(name), on_progress=press_ctrl_c)
    except KeyboardInterrupt:
        return
    raise SystemExit(f"{name} finished before it was stopped")


def write_data(folder: Path) -> cogkr.Dataset:
    """Seven lands of the planted graph, with their towns and houses."""
    splits = toy.planted_splits()
    kept = {f"{kind}{number}" for kind in "lt" for number in range(40) if number % 20 > 12}
    folder.mkdir(parents=True)
    for split, facts in splits.items():
        toy.write_facts(folder / f"{split}.tsv", [fact for fact in facts if fact[2] in kept])
    return toy.read_planted(folder)


def write_method(data: cogkr.Dataset, folder: Path, name: str) -> None:
    cogkr.train(data, folder / f"{name}.cogkr", model=name, steps=STEPS, settings=settings(name))
    if own := VARIANTS.get(name):
        path = folder / f"{name}-{next(iter(own))}.cogkr"
        cogkr.train(data, path, model=name, steps=STEPS, settings=settings(name) | own)
    if name in STOPPED:
        write_stopped(data, folder / f"{name}-stopped.cogkr", name, STOPPED[name])


def write_curated(folder: Path) -> None:
    """An updated model and a review store, from the `cogkr` model."""
    new = cogkr.read([("new", "stands in", "t17")], labels={"new": "Nouvelle maison é"}, types={"new": "House"})
    updated = cogkr.load(folder / "cogkr.cogkr").update(add=new, remove=[("t13", "part of", "l13")])
    updated.save(folder / "cogkr-updated.cogkr")
    store = Store(folder / "reviews.sqlite")
    store.decide([(FACT, "accepted"), (["t14", "part of", "l14"], "rejected")])
    source = Jobs(cogkr.load(folder / "cogkr.cogkr").state, None, store)._source
    store.keep("report", source, [{"fact": FACT}])


def write_all(folder: Path, names: list[str]) -> None:
    data = write_data(folder / "data")
    for name in names:
        write_method(data, folder, name)
    if "cogkr" in names:
        write_curated(folder)
    asked = {"cogkr-updated.cogkr": ["new", "located in", "l17"]}
    found = {path.name: answers(path, asked.get(path.name, FACT)) for path in sorted(folder.glob("*.cogkr"))}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in found.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]), sys.argv[2:] or list(METHODS))
