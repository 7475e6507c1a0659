"""What makes each walker itself."""

import numpy as np
import pytest
import torch

import cogkr
from cogkr.core.model import build
from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.graph import Graph
from cogkr.models import method
from cogkr.models.walkers.reinforce import Episode
from tests.cases import named_model, run_stages

SMALL = {"batch_size": 64, "hidden": 16, "learning_rate": 0.02}
PLANTED = ["stands in", "part of"]


def model_for(name, graph, **settings):
    kind = method(name)
    return build(kind, kind.Config(**SMALL | settings), graph.num_entities, graph.num_relations)


def episode_of(stage, seed=0):
    rng = np.random.default_rng(seed)
    triples, query = stage.own_batch(rng)
    with torch.no_grad():
        walks, counts, _ = stage.model.walk(stage.data.graph, query, triples[:, 2]).sample(20, 0, rng)
    return Episode(triples, query, walks, counts)


def signposts(count=60):
    """A chain `sign, go, turn` leads to the answer, and the first step says which of two turns is the right one."""
    facts = []
    for i in range(count):
        facts += [(f"h{i}", f"sign{i % 2}", f"a{i}"), (f"a{i}", "go", f"b{i}"), (f"h{i}", "goal", f"end{i % 2}.{i}")]
        facts += [(f"b{i}", f"turn{side}", f"end{side}.{i}") for side in range(2)]
    held_out = [fact for fact in facts if fact[1] == "goal"][:10]
    return [fact for fact in facts if fact not in held_out], held_out


def test_minerva_remembers_its_first_step():
    facts, held_out = signposts()
    model = cogkr.train(facts, model="minerva", steps=120, settings=SMALL | {"entity_width": 0}, target="goal")
    assert model.evaluate(held_out, direction="tail")["hits@1"] == 1


def test_a_walkers_evidence_is_each_walks_share_of_the_score(planted):
    graph = planted.graph("train")
    model, query = model_for("minerva", graph, hops=2), Query.of([planted.catalog.entity("h30")], [0])
    scores = model.score(graph, query)
    assert np.exp(scores.values).sum() == pytest.approx(1, abs=1e-4)
    for end in scores.entities:
        assert sum(piece.weight for piece in model.explain(graph, query, end).evidence) == pytest.approx(1)
    assert model.explain(graph, query, int(scores.dense().argmin())).basis == "prior"


def test_multihopkg_rewards_a_miss_by_the_embeddings_score(planted):
    model, data = named_model("multihopkg", planted, SMALL)
    embedding, policy = model.stages(data)
    run_stages([embedding], 60)
    episode = episode_of(policy)
    rewards, row = policy.rewards(episode), np.bincount(episode.walks.rows).argmax()
    assert (rewards[episode.hits] == 1).all()
    missed = ~episode.hits & (episode.walks.rows == row)
    scores = model.embedder.score(data.graph, episode.query).at(episode.walks.rows[missed], episode.walks.ends[missed])
    assert 0 < rewards[missed].min() < rewards[missed].max() < 1
    assert (np.diff(rewards[missed][np.argsort(scores)]) >= -1e-6).all()


def test_multihopkg_drops_actions_that_its_policy_is_sure_of(planted):
    def distinct_walks(dropout):
        model, data = named_model("multihopkg", planted, SMALL | {"action_dropout": dropout})
        with torch.no_grad():
            model.policy.relations *= 100
        stage, seen = model.stages(data)[-1], []
        stage.rewards = lambda episode: seen.append(len(episode.counts)) or episode.hits.astype(float)
        run_stages([stage], 1)
        return seen[0]

    assert distinct_walks(0.5) > 1.5 * distinct_walks(0)


def test_mwalk_learns_values_that_are_the_chance_of_the_answer():
    """Each head has four candidates by one relation and one by another. The answer is any of the five."""
    facts = [(6 * i, int(j == 5), 6 * i + j) for i in range(50) for j in range(1, 6)]
    graph = Graph(np.array(facts + [(6 * i, 2, 6 * i + 1 + i % 5) for i in range(50)]), 300, 3)
    model = model_for("mwalk", graph, hops=1, entity_width=0)
    run_stages(model.stages(TrainingSet(graph, targets=(2,))), 200)
    with torch.no_grad():
        (level,) = model.tree(
            model.walk(graph, Query.of([0], [4], ([0], graph.find(np.array([[0, 2, 1]]))))), 8, 2
        ).levels
    np.testing.assert_allclose(level.q, np.full(5, 0.2), atol=0.06)
    odds = level.q / (1 - level.q)
    np.testing.assert_allclose(level.fork.log_choice.exp(), odds / odds.sum(), rtol=5e-3)


def test_mwalk_carries_the_reward_back_to_the_first_step_and_searches_there(planted):
    model, data = named_model("mwalk", planted, SMALL)
    run_stages(model.stages(data), 80)
    head, relation, _ = planted.test[0]
    with torch.no_grad():
        root, middle, *_ = model.tree(model.walk(data.graph, Query.of([head], [2 * relation])), 200, 8).levels
    assert root.q.max() > 0.7
    assert middle.fork.actions.relation[middle.visits.argmax()] == 2 * planted.catalog.relation("part of")


def test_divine_learns_from_demonstrations_with_no_reward_for_the_answer(planted):
    model, data = named_model("divine", planted, SMALL | {"imitation": 1.0, "entropy": 0.05, "entity_width": 0})
    run_stages(model.stages(data)[1:], 100)
    heads, relations, answers = planted.test.T
    assert np.mean(model.score(data.graph, Query.of(heads, 2 * relations)).dense().argmax(1) == answers) > 0.9


def test_deeppath_starts_from_a_teacher(planted):
    model, data = named_model("deeppath", planted, SMALL)
    _, teaching, finding, _ = model.stages(data)

    def success():
        episode = episode_of(finding)
        return episode.counts[episode.hits].sum()

    before = success()
    run_stages([teaching], 80)
    assert success() > 1.2 * before


def test_deeppath_rewards_success_then_shortness_then_novelty(planted):
    def rewards(*weights):
        names = ("global_reward", "efficiency_reward", "diversity_reward")
        model, data = named_model("deeppath", planted, SMALL | dict(zip(names, weights, strict=True)) | {"hops": 4})
        finding = model.stages(data)[2]
        episode = episode_of(finding)
        return episode, finding.rewards(episode), finding.rewards(episode)

    episode, first, _ = rewards(1, 0, 0)
    np.testing.assert_array_equal(first, np.where(episode.hits, 1, -1))
    episode, first, _ = rewards(0, 1, 0)
    np.testing.assert_allclose(first[episode.hits], 1 / (episode.walks.steps(episode.hits)[:, 1] >= 0).sum(1))
    episode, first, again = rewards(0, 0, 1)
    assert not first.any() and again[episode.hits].mean() < -0.3


def test_deeppath_keeps_the_path_that_it_succeeds_with(planted):
    model, data = named_model("deeppath", planted, SMALL | {"paths": 1})
    run_stages(model.stages(data)[:3], 10)
    kept = model.table[2 * planted.catalog.relation("located in"), 0]
    assert [planted.catalog.relations[step // 2] for step in kept[kept >= 0]] == PLANTED


@pytest.mark.parametrize(
    ("name", "setting"),
    [("minerva", "beam=0"), ("mwalk", "discount=2"), ("multihopkg", "embedder=pra"), ("deeppath", "paths=0")],
)
def test_a_bad_setting_is_refused(name, setting, planted):
    with pytest.raises(cogkr.CogKRError, match=setting.split("=")[0]):
        cogkr.train(planted, model=name, steps=1, settings=dict([setting.split("=")]))
