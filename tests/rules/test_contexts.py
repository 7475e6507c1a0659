import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import cogkr
from cogkr import CogKRError
from cogkr.models.rules.contextual import similarities
from tests.toy import write_facts

BUYS, LEARNS = "buys(X,Y) <= acquires(X,Y)", "learns(X,Y) <= acquires(X,Y)"


def planted():
    """A firm that acquires something buys it, and a child that acquires something learns it."""
    rng, facts = np.random.default_rng(0), []
    for kind, meaning, things in (("firm", "buys", "startup"), ("child", "learns", "skill")):
        for one in range(20):
            facts.append((f"{kind}{one}", "is a", kind))
            for thing in rng.choice(40, 3, replace=False):
                facts.append((f"{kind}{one}", "acquires", f"{things}{thing}"))
                facts += [(f"{kind}{one}", meaning, f"{things}{thing}")] * (rng.random() < 0.9)
    return facts


def test_a_rule_holds_in_one_context_and_not_in_another(command, tmp_path):
    found = command("rules", write_facts(tmp_path / "facts.tsv", planted()), "--context", "--json").json()["rules"]
    assert {(row["rule"], row["context"]) for row in found} == {(BUYS, '"is a"(X,firm)'), (LEARNS, '"is a"(X,child)')}
    (row,) = (row for row in found if row["rule"] == BUYS)
    support = sum(fact[1] == "buys" for fact in planted())
    assert (row["support"], row["groundings"], row["confidence"], row["elsewhere"]) == (support, 60, support / 65, 0)
    assert row["similarity"] > 0.9


def test_the_walk_finds_relations_less_alike_in_a_mixed_context():
    facts = [fact for fact in planted() if fact[1] != "is a"]
    data = cogkr.read(facts, types={head: ["buyer", head.rstrip("0123456789")] for head, _, _ in facts})

    def similarity(given, least=0.0):
        found = cogkr.rules(data, given=given, settings={"min_confidence": 0, "min_similarity": least})
        return [row.similarity for row in found if row.rule == BUYS]

    (mixed,), (pure,) = similarity("buyer"), similarity("firm")
    assert mixed < pure - 0.05
    assert (similarity("buyer", pure - 0.01), similarity("firm", pure - 0.01)) == ([], [pure])


def test_a_given_type_or_entity_gets_its_own_rules():
    facts = [fact for fact in planted() if fact[1] != "is a"]
    data = cogkr.read(facts, types={name: name.rstrip("0123456789") for fact in facts for name in fact[::2]})

    def meanings(given):
        return [(row.rule, row.context) for row in cogkr.rules(data, given=given, target=["buys", "learns"])]

    assert meanings("X=firm") == meanings("firm3") == [(BUYS, "X is firm")]
    assert meanings("skill") == [(LEARNS, "Y is skill")]
    assert meanings("X=skill") == []
    with pytest.raises(CogKRError, match="a type or an entity"):
        meanings("X=nothing")


def test_all_rules_go_to_a_table(tmp_path):
    assert len(cogkr.rules(planted(), tmp_path / "rules.csv", context=True, k=1)) == 1
    assert len((tmp_path / "rules.csv").read_text().splitlines()) == 3
    with pytest.raises(CogKRError, match="ending"):
        cogkr.rules(planted(), tmp_path / "rules.anyburl", context=True)


@given(st.integers(0, 2**32 - 1), st.floats(0.2, 0.9), st.floats(0, 0.9))
def test_similarities_are_those_of_walks_on_the_whole_graph(seed, restart, relation_step):
    rng = np.random.default_rng(seed)
    ends, links = rng.integers(5, size=(12, 2)), (rng.random((12, 4)) < 0.3) | np.tile(np.eye(4, dtype=bool), (3, 1))
    links = links.astype(float)
    together, related = links.T @ np.hstack([np.eye(5)[end] for end in ends.T]), links.T @ links

    def chances(weights):
        return weights / weights.sum(1, keepdims=True).clip(1)

    moves = np.block(
        [
            [relation_step * chances(related), (1 - relation_step) * chances(together)],
            [chances(together.T), np.zeros((10, 10))],
        ]
    )
    start = state = np.eye(4, 14)
    for _ in range(150):
        state = restart * start + (1 - restart) * state @ moves
    vectors = state[:, 4:] / np.linalg.norm(state[:, 4:], axis=1, keepdims=True)
    found = similarities(sparse.csr_array(links), ends, restart, relation_step)
    np.testing.assert_allclose(found, vectors @ vectors.T, atol=1e-8)
