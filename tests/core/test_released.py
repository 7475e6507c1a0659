"""Files that a release wrote, from the planted graph. Every later release must open them."""

import json
import shutil
from pathlib import Path

import pytest

import cogkr

FOLDER = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize(("name", "answers"), json.loads((FOLDER / "answers.json").read_text()).items())
def test_a_released_model_gives_the_answers_that_it_gave(name, answers):
    found = cogkr.load(FOLDER / name).predict("h30", "located in", k=len(answers))
    assert {answer.id: answer.probability for answer in found} == pytest.approx(answers, abs=1e-3)


def test_a_run_that_a_release_stopped_within_the_prior_resumes(planted, tmp_path):
    path = shutil.copy(FOLDER / "auto-1-stopped.cogkr", tmp_path)
    model = cogkr.train(planted, path, resume=True)
    assert model.info.stages[1]["steps"] == 40
    assert model.evaluate(planted, direction="tail").mrr > 0.85
