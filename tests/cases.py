import numpy as np

from cogkr.core.model import build
from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.graph import Graph
from cogkr.models import method

ENTITIES, RELATIONS, BATCH = 30, 3, 6


def random_case(seed):
    """A graph with hubs and loops, and queries that each hide a few facts: (graph, query, answers)."""
    rng = np.random.default_rng(seed)
    count = rng.integers(40, 160)
    ends = (ENTITIES * rng.random((2, count)) ** 2).astype(int)
    graph = Graph(np.stack([ends[0], rng.integers(RELATIONS, size=count), ends[1]], 1), ENTITIES, RELATIONS)
    ids = rng.integers(len(graph), size=BATCH)
    heads, relations, answers = graph.facts[ids].astype(np.int64).T
    rows = np.concatenate([np.arange(1, BATCH), rng.integers(1, BATCH, size=BATCH)])
    hidden = np.concatenate([ids[1:], rng.integers(len(graph), size=BATCH)])
    return graph, Query.of(heads, 2 * relations + (rng.random(BATCH) < 0.3), (rows, hidden)), answers


def without_hidden(graph, query, row):
    """One row of a query, as a graph built without its hidden facts and a query that hides nothing."""
    return graph.without(query.hidden[query.hidden_rows == row]), Query.of(query.heads[[row]], query.relations[[row]])


def visible_edges(graph, query, row):
    """Each entity's (directed relation, target, fact), as one row of a query sees them."""
    edges, hidden = [[] for _ in range(graph.num_entities)], set(query.hidden[query.hidden_rows == row].tolist())
    for fact, (head, relation, tail) in enumerate(graph.facts.tolist()):
        if fact not in hidden:
            edges[head].append((2 * relation, tail, fact))
            edges[tail].append((2 * relation + 1, head, fact))
    return edges


def named_model(name, dataset, settings):
    """An untrained model of a method, and the training set of `dataset`."""
    kind, graph = method(name), dataset.graph("train")
    model = build(kind, kind.Config(**settings), graph.num_entities, graph.num_relations)
    return model.about(dataset.catalog), TrainingSet(graph)


def run_stages(stages, steps):
    rng = np.random.default_rng(0)
    for stage in stages:
        for step in range(min(steps, stage.max_steps or steps)):
            stage.step(rng, step / steps)
        stage.finish()
