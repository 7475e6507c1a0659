"""What rules mean, by brute force."""

import numpy as np
from hypothesis import strategies as st

from cogkr.core.stage import TrainingSet
from cogkr.graph import Graph
from cogkr.models.rules.config import RulesConfig
from cogkr.models.rules.model import Rules

ENTITIES, RELATIONS = 7, 2
_ENTITY = st.integers(0, ENTITIES - 1)
graphs = st.lists(st.tuples(_ENTITY, st.integers(0, RELATIONS - 1), _ENTITY), min_size=8, max_size=30).map(
    lambda facts: Graph(np.array(facts), ENTITIES, RELATIONS)
)


def mined(data, steps=None, **settings):
    data = data if isinstance(data, TrainingSet) else TrainingSet(data)
    model = Rules(RulesConfig(**settings), data.graph.num_entities, data.graph.num_relations)
    (stage,), rng = model.stages(data), np.random.default_rng(0)
    for _ in range(steps or stage.max_steps):
        stage.step(rng, 0)
    return model


def predictions(rule, graph):
    """The distinct facts that a rule with a body predicts under object identity."""
    constants = {term: term for atom in (rule.head, *rule.body) for term in atom[1:] if not isinstance(term, str)}
    bindings = [constants]
    for relation, source, target in rule.body:
        pairs = graph.facts[graph.facts[:, 1] == relation][:, ::2].tolist()
        extended = (
            {**binding, source: head, target: tail}
            for binding in bindings
            for head, tail in pairs
            if binding.get(source, head) == head and binding.get(target, tail) == tail
        )
        bindings = [binding for binding in extended if len(set(binding.values())) == len(binding)]
    relation, source, target = rule.head
    return {(binding[source], relation, binding[target]) for binding in bindings}


def counts(rule, graph):
    predicted = predictions(rule, graph)
    return len(predicted & set(map(tuple, graph.facts.tolist()))), len(predicted)


def random_graph(entities, relations, facts, seed=0):
    return Graph(
        np.random.default_rng(seed).integers((entities, relations, entities), size=(facts, 3)), entities, relations
    )
