from collections import Counter

import numpy as np
import pytest

import cogkr
from cogkr import CogKRError
from cogkr.core.stage import TrainingSet
from cogkr.models.embedding.translation import TransE
from cogkr.models.ilp.model import ILP
from tests.toy import write_facts

COUPLES = [(f"p{2 * n}", "married to", f"p{2 * n + 1}") for n in range(60)]
MIRRORS = [fact[::-1] for fact in COUPLES]
HOMES = [(f"p{n}", "lives in", f"t{n % 7}") for n in range(120)]


@pytest.fixture
def couples(tmp_path):
    """Marriage is mutual and exclusive, which two-hop paths cannot tell."""
    for split, facts in {"train": COUPLES + MIRRORS[14:] + HOMES, "valid": MIRRORS[:7], "test": MIRRORS[7:14]}.items():
        write_facts(tmp_path / f"{split}.tsv", facts)
    return cogkr.read(tmp_path)


def trained(data, output=None, **settings):
    return cogkr.train(data, output, model="ilp", steps=5, settings={"base": "toy", **settings})


def test_an_implication_lifts_an_answer_that_the_base_misses(toy, couples, tmp_path):
    trained(couples, tmp_path / "model", base_settings="batch=8")
    model = cogkr.load(tmp_path / "model")
    assert model._state.model.base.config.batch == 8
    assert model.evaluate(couples).mrr == 1
    assert cogkr.train(couples, model="toy", steps=5).evaluate(couples).mrr < 0.2
    reasons = model.explain(*MIRRORS[8])
    assert (reasons.basis, reasons.evidence[0].facts) == ("reasoning", [list(COUPLES[8])])
    assert reasons.evidence[0].rule.rule == '"married to"(X,Y) <= "married to"(Y,X)'


def test_the_base_is_configured_as_it_would_be_alone(couples):
    data, settings = TrainingSet(couples.graph("train")), {"loss": "margin", "width": 32}
    config = ILP.configured(data, 66, {"base": "transe", "base_settings": "loss=margin,width=32"})
    assert config.base_config() == TransE.configured(data, 60, settings)
    assert config.base_config().learning_rate != TransE.defaults(data, 60)["learning_rate"]


def test_a_constraint_helps_a_base_that_knows_nothing(toy, couples):
    def mean_rank(*kinds):
        chosen = {kind: kind in kinds for kind in ("types", "at_most_one", "implications")}
        return trained(couples, base_settings="constant=true", **chosen).evaluate(couples, direction="head").mean_rank

    assert mean_rank("implications") == 1
    assert mean_rank("at_most_one") == (1 + 14 + 7) / 2  # the unmarried, and the towns
    assert mean_rank() == (1 + 127) / 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base": "nothing"}, "unknown model"),
        ({"base": "ilp"}, "cannot be the base"),
        ({"base": "gmatching"}, "cannot be the base"),
        ({"base_settings": "batch"}, "KEY=VALUE"),
        ({"base_settings": "bach=3"}, "close matches: batch"),
        ({"threshold": 2}, "between 0 and 1"),
    ],
)
def test_bad_settings_are_refused(toy, couples, settings, message):
    with pytest.raises(CogKRError, match=message):
        trained(couples, **settings)


def test_a_consistent_list_gives_no_one_a_second_answer(command, toy_file, planted):
    def listed(*flags):
        rows = command("complete", toy_file, "-k", 200, "--json", *flags).json()["facts"]
        return [tuple(row["fact"]) for row in rows]

    names = planted.catalog
    stored = [(names.entities[h], names.relations[r], names.entities[t]) for h, r, t in planted.train]
    plain, consistent = listed(), listed("--consistent")
    assert max(Counter(fact[:2] for fact in stored + plain).values()) > 1
    assert max(Counter(fact[:2] for fact in stored + consistent).values()) == 1
    held_out = np.concatenate([planted.valid, planted.test])
    assert {(names.entities[h], names.relations[r], names.entities[t]) for h, r, t in held_out} <= set(consistent)
    assert {(head[0], tail[0]) for head, _, tail in consistent} == {("h", "l")}
