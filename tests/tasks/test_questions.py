from concurrent.futures import ThreadPoolExecutor

import pytest

import cogkr
from cogkr import CogKRError
from tests.toy import planted_splits

SPLITS = planted_splits()
HOUSE, LOCATED, LAND = FACT = SPLITS["test"][0]
(STANDS,) = (fact for fact in SPLITS["train"] if fact[0] == HOUSE)
TOWN = STANDS[2]


def ids(answers):
    return [answer.id for answer in answers]


@pytest.mark.parametrize("missing", range(3))
def test_a_fact_has_one_probability_however_it_is_asked_for(reasoner, missing):
    question = [None if place == missing else name for place, name in enumerate(FACT)]
    answers = reasoner.predict(*question, explain=True)
    facts = [[answer.id if name is None else name for name in question] for answer in answers]
    probabilities = [answer.probability for answer in answers]
    assert answers[ids(answers).index(FACT[missing])].probability > 0.7
    assert probabilities == sorted(probabilities, reverse=True)
    assert probabilities == pytest.approx([row.probability for row in reasoner.score(facts)])
    assert [answer.explanation for answer in answers] == [reasoner.explain(*fact) for fact in facts]


def test_names_may_be_labels_and_answers_carry_both(reasoner):
    (answer,) = reasoner.predict(f"House {HOUSE[1:]}", LOCATED, k=1)
    assert (answer.id, answer.label) == (LAND, f"Land {LAND[1:]}")


def test_stored_facts_are_left_out(reasoner):
    assert TOWN not in ids(reasoner.predict(HOUSE, "stands in", k=999))
    assert len(reasoner.predict(HOUSE, "stands in", k=999)) == 208
    assert HOUSE not in ids(reasoner.predict(None, "stands in", TOWN, k=999))
    assert sorted(ids(reasoner.predict(HOUSE, None, TOWN))) == ["located in", "part of"]


def test_an_entity_answers_itself_only_where_the_relation_has_loops(reasoner):
    assert HOUSE not in ids(reasoner.predict(HOUSE, LOCATED, k=999))
    assert HOUSE in ids(reasoner.update(add=[("l1", LOCATED, "l1")]).predict(HOUSE, LOCATED, k=999))


def test_candidates_by_type_and_by_list(reasoner):
    assert sorted(ids(reasoner.predict(HOUSE, LOCATED, k=99, types="land"))) == sorted(f"l{n}" for n in range(20))
    assert ids(reasoner.predict(HOUSE, LOCATED, candidates=["t1", LAND])) == [LAND, "t1"]
    assert reasoner.predict(HOUSE, LOCATED, candidates=[LAND])[0] == reasoner.predict(HOUSE, LOCATED)[0]
    assert reasoner.predict(HOUSE, LOCATED, types="Town", candidates=[LAND]) == []
    assert ids(reasoner.predict(HOUSE, None, LAND, candidates="part of")) == ["part of"]


@pytest.mark.parametrize("bars", [{"bar_entities": TOWN}, {"bar_types": "Town"}, {"bar_relations": ["stands in"]}])
def test_what_is_barred_is_never_used(reasoner, bars):
    (answer,) = reasoner.predict(HOUSE, LOCATED, candidates=[LAND], explain=True, **bars)
    assert answer.explanation == reasoner.explain(*FACT, **bars)
    assert (answer.explanation.basis, answer.explanation.evidence) == ("prior", [])
    assert answer.probability < 0.05
    assert "rests on the prior alone" in str(answer.explanation)


def test_barred_entities_are_no_answers_but_may_be_asked_about(reasoner):
    assert LAND not in ids(reasoner.predict(HOUSE, LOCATED, k=999, bar_entities=[LAND]))
    assert ids(reasoner.predict(HOUSE, LOCATED, k=1, bar_types="House")) == [LAND]


def test_hiding_is_removing(reasoner):
    assert reasoner.explain(*FACT).evidence[0].facts == [list(STANDS), [TOWN, "part of", LAND]]
    assert reasoner.explain(*FACT, hide=[STANDS]) == reasoner.update(remove=[STANDS]).explain(*FACT)


def test_a_stored_fact_is_judged_with_itself_hidden(reasoner):
    stored = reasoner.update(add=[FACT])
    assert stored.explain(*FACT) == {**reasoner.explain(*FACT), "stored": True}
    assert stored.score([FACT])[0] == {**reasoner.score([FACT])[0], "stored": True}


def test_score_keeps_order_and_repeats(reasoner):
    facts = [FACT, STANDS, (HOUSE, LOCATED, "nowhere"), FACT]
    rows = reasoner.score(facts, allow_unknown=True)
    assert [(tuple(row.fact), row.stored) for row in rows] == [(fact, fact == STANDS) for fact in facts]
    assert rows[0] == rows[3] and rows[2].probability is None
    with pytest.raises(CogKRError, match="fact 3: unknown entity 'nowhere'"):
        reasoner.score(facts)
    assert reasoner.score([]) == []


def test_tables_convert_to_data_frames(reasoner):
    answers = reasoner.predict(HOUSE, LOCATED, k=2, explain=True)
    assert answers.to_polars().columns == list(answers.to_pandas()) == ["id", "label", "probability", "reason"]
    assert reasoner.score([FACT]).to_polars().row(0)[:4] == (*FACT, f"House {HOUSE[1:]}")


def test_update_counts_its_changes_and_leaves_the_original(reasoner, tmp_path):
    added = [("new", "stands in", "Town 3"), STANDS]
    reasoner.update(add=added, remove=[("t0", "part of", "l0"), FACT]).save(tmp_path / "new.cogkr")
    updated = cogkr.load(tmp_path / "new.cogkr")
    counts = {"added": 1, "removed": 1, "already_stored": 1, "not_stored": 1, "new_entities": 1, "facts": 290}
    counts["described"] = 0
    assert updated.info["update"] == counts
    assert ids(updated.predict("new", LOCATED, k=1)) == ["l3"]
    assert updated.score([("t0", "part of", "l0")])[0].stored is False
    assert reasoner.info.entities == 210
    with pytest.raises(CogKRError, match="trained on every fact"):
        updated.evaluate([("t0", "part of", "l0")])


def test_calls_from_several_threads_agree(reasoner):
    def ask(house):
        return reasoner.predict(f"h{house}", LOCATED, k=2, explain=True)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(40))) == list(map(ask, range(40)))


def test_a_slice_of_a_table_is_a_table(reasoner):
    answers = reasoner.predict(HOUSE, LOCATED, k=3)
    assert answers[1:].to_polars()["id"].to_list() == [answers[1].id, answers[2].id]


@pytest.mark.parametrize("k", ["2", 2.0, None])
def test_a_count_is_a_whole_number(reasoner, k):
    with pytest.raises(CogKRError, match="whole number"):
        reasoner.predict(HOUSE, LOCATED, k=k)
