import json

import pytest

import cogkr
from tests import toy

FACTS = [fact for facts in toy.planted_splits().values() for fact in facts]
LOCATED = [fact for fact in FACTS if fact[1] == "located in"]
BACKGROUND = [fact for fact in FACTS if fact[1] != "located in"] + [("far", "part of", "away")]


@pytest.fixture(scope="module")
def model():
    """It has never seen `located in`."""
    return cogkr.train(BACKGROUND, steps=40)


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    """One-shot data in which the three task relations are one and the same, over different houses."""
    folder = tmp_path_factory.mktemp("tasks")
    toy.write_facts(folder / "background.tsv", BACKGROUND)
    for place, split in enumerate(("train", "dev", "test")):
        toy.write_facts(folder / f"{split}_tasks.tsv", [(h, split, t) for h, _, t in LOCATED[place::3]])
    (folder / "rel2candidates.json").write_text(json.dumps({"test": [f"l{land}" for land in range(20)]}))
    return folder


def test_one_example_teaches_a_two_hop_relation_with_reasons(model):
    for house, _, land in LOCATED[1:6]:
        (answer,) = model.predict(house, examples=[LOCATED[0][::2]], k=1, explain=True)
        assert answer.id == land
        assert [fact[1] for fact in answer.explanation.evidence[0].facts] == ["stands in", "part of"]
        assert len({str(piece.facts) for piece in answer.explanation.evidence}) == len(answer.explanation.evidence)


def test_examples_teach_the_inverse_direction_too(model):
    land = LOCATED[5][2]
    houses = {house for house, _, place in LOCATED[2:] if place == land}
    answers = model.predict(tail=land, examples=[fact[::2] for fact in LOCATED[:2]], k=len(houses))
    assert {answer.id for answer in answers} == houses


def test_the_command_takes_examples_and_names_each_mistake(model, command, tmp_path):
    model.save(path := tmp_path / "model.cogkr")
    house, _, land = LOCATED[9]
    shown = [word for fact in LOCATED[:2] for word in ("--example", *fact[::2])]
    assert command("predict", path, "--head", house, *shown, "--json").json()["answers"][0]["id"] == land
    for mistake, cause in (
        (["--example", "h1", "nowhere"], "unknown entity 'nowhere'"),
        (["--example", "h1"], "two names"),
        (["--example", "h1", "away"], "nothing links"),
        ([*shown, "--relation", "part of"], "stands in for --relation"),
    ):
        outcome = command("predict", path, "--head", house, *mistake)
        assert outcome.status == 2 and cause in outcome.err


@pytest.mark.parametrize(("method", "settings"), [("auto", {}), ("cogkr-oneshot", {"embedding": 32, "hidden": 32})])
def test_the_protocol_shows_first_facts_and_ranks_the_rest(tasks, method, settings):
    trained = cogkr.train(tasks, model=method, steps=150, settings={**settings, "learning_rate": 0.01})
    listed, everyone = trained.evaluate(tasks), trained.evaluate(tasks, examples=3, all_entities=True)
    assert (listed.queries, listed.candidates, everyone.queries, everyone.candidates) == (49, 20, 47, 212)
    assert listed.mrr > 0.9 > 0.5 > listed.popularity["mrr"]
    assert everyone.mrr > 2 * everyone.popularity["mrr"]
    with pytest.raises(cogkr.CogKRError, match="no new relation"):
        trained.evaluate(tasks, split="train")
