"""Files that a release wrote, from the planted graph. Every later release must open them.

`scripts/release-fixtures.py` writes a release's folder.
"""

import json
import shutil
from pathlib import Path

import pytest

import cogkr
from cogkr.models import METHODS
from cogkr.web.jobs import Jobs
from cogkr.web.store import Store

FOLDER = Path(__file__).parents[1] / "released"
ANSWERS = {
    f"{listing.parent.name}/{name}": answers
    for listing in sorted(FOLDER.glob("*/answers.json"))
    for name, answers in json.loads(listing.read_text()).items()
}
CLOSE = {"rel": 5e-3, "abs": 1e-5}  # another processor adds in another order


def test_every_method_has_a_file():
    assert {Path(name).stem for name in ANSWERS} >= METHODS.keys()


@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_model_gives_the_answers_and_the_reason_that_it_gave(name):
    model, then = cogkr.load(FOLDER / name), ANSWERS[name]
    head, relation, tail = then["fact"]
    for asked, answers in (((head, relation), then["tails"]), ((None, relation, tail), then["heads"])):
        # Answers that tie may change places.
        assert [row.probability for row in model.predict(*asked, k=3)] == pytest.approx([*answers.values()], **CLOSE)
        named = model.predict(*asked, candidates=list(answers))
        assert {row.id: row.probability for row in named} == pytest.approx(answers, **CLOSE)
    reasons = model.explain(head, relation, tail)
    assert (reasons.probability, reasons.basis) == (pytest.approx(then["probability"], **CLOSE), then["basis"])
    strongest = [[pytest.approx(piece.weight, abs=5e-3), piece.facts] for piece in reasons.evidence[:1]]
    assert strongest == then["evidence"]


@pytest.mark.parametrize("name", [name for name in ANSWERS if "-stopped" in name])
def test_a_run_that_a_release_stopped_resumes(toy, tmp_path, name):
    path, data = shutil.copy(FOLDER / name, tmp_path), toy.read_planted((FOLDER / name).parent / "data")
    before, model = cogkr.load(path).evaluate(data, split="valid").mrr, cogkr.train(data, path, resume=True)
    assert max(stage["steps"] for stage in model.info.stages) == 20
    assert model.evaluate(data, split="valid").mrr >= max(before - 0.05, 0.25)


def test_an_updated_model_keeps_its_names_and_its_history():
    model = cogkr.load(FOLDER / "0.1.0/cogkr-updated.cogkr")
    assert model.predict("Nouvelle maison é", "located in", types="Land")[0].label == "Land 17"
    assert (model.catalog.types["new"], model.catalog.descriptions["h30"]) == (["House"], "A house in t16")
    assert [row.stored for row in model.score([("new", "stands in", "t17"), ("t13", "part of", "l13")])] == [1, 0]
    with pytest.raises(cogkr.CogKRError, match="trained on"):
        model.evaluate([("t13", "part of", "l13")])


def test_a_review_store_keeps_its_decisions_and_its_reports(tmp_path):
    store = Store(Path(shutil.copy(FOLDER / "0.1.0/reviews.sqlite", tmp_path)))
    verdicts = {fact: verdict for fact, (verdict, _) in store.decisions().items()}
    assert verdicts == {("h30", "located in", "l16"): "accepted", ("t14", "part of", "l14"): "rejected"}
    jobs = Jobs(cogkr.load(FOLDER / "0.1.0/cogkr.cogkr").state, None, store)
    assert jobs.status("report") == {"state": "done", "result": [{"fact": ["h30", "located in", "l16"]}]}


@pytest.mark.parametrize(("name", "answers"), json.loads((FOLDER / "answers.json").read_text()).items())
def test_the_first_default_model_gives_the_answers_that_it_gave(name, answers):
    found = cogkr.load(FOLDER / name).predict("h30", "located in", k=len(answers))
    assert {answer.id: answer.probability for answer in found} == pytest.approx(answers, abs=1e-3)


def test_a_run_that_a_release_stopped_within_the_prior_resumes(planted, tmp_path):
    path = shutil.copy(FOLDER / "auto-1-stopped.cogkr", tmp_path)
    model = cogkr.train(planted, path, resume=True)
    assert model.info.stages[1]["steps"] == 40
    assert model.evaluate(planted, direction="tail").mrr > 0.85
