"""A tiny method with no kernels, and a planted graph, so that tests of everything around a model are quick.

`python -m tests.toy ARGUMENTS` runs the command with this method registered.
"""

import sys
from dataclasses import dataclass

import numpy as np
import torch

import cogkr
from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Evidence, Explanation
from cogkr.core.model import Model
from cogkr.core.scores import DenseScores
from cogkr.core.stage import Stage
from cogkr.graph.graph import ragged_range
from cogkr.models import METHODS, Method


@dataclass(frozen=True)
class ToyConfig:
    batch: int = 16
    floor: float = 1e-3
    constant: bool = False

    def __post_init__(self):
        check_bounds(self, batch=(1, 1000))


def two_hops(graph, query, row):
    """Every path of two visible facts from a row's head: (first relation, second relation, end, fact, fact)."""
    offsets, relation, target, fact = graph.edges
    first = np.arange(*offsets[query.heads[row] : query.heads[row] + 2])
    owners, second = ragged_range(offsets[target[first]], offsets[target[first] + 1])
    paths = np.stack([relation[first[owners]], relation[second], target[second], fact[first[owners]], fact[second]])
    return paths[:, ~np.isin(paths[3:], query.hidden[query.hidden_rows == row]).any(0)]


class Toy(Model):
    """The score is the log of the summed precision of the two-hop paths that reach an answer."""

    name = "toy"
    Config = ToyConfig

    def __init__(self, config, num_entities, num_relations):
        super().__init__(config, num_entities, num_relations)
        self.register_buffer("hits", torch.zeros((2 * num_relations,) * 3))
        self.register_buffer("tries", 1 + torch.rand((2 * num_relations,) * 3))

    def stages(self, data):
        return [Counting(self, data)]

    def weighted(self, graph, query, row):
        paths = two_hops(graph, query, row)
        kinds = (query.relations[row], paths[0], paths[1])
        return paths, self.hits.numpy()[kinds] / self.tries.numpy()[kinds] * (not self.config.constant)

    def score(self, graph, query):
        values = np.zeros((len(query), graph.num_entities), np.float32)
        for row in range(len(query)):
            paths, weights = self.weighted(graph, query, row)
            values[row] = np.log(self.config.floor + np.bincount(paths[2], weights, graph.num_entities))
        return DenseScores(values)

    def explain(self, graph, query, answer):
        paths, weights = self.weighted(graph, query, 0)
        kept = [place for place in np.argsort(-weights) if weights[place] > 0 and paths[2, place] == answer]
        pieces = tuple(Evidence(weights[p] / weights[kept].sum(), tuple(paths[3:, p].tolist())) for p in kept)
        subgraph = {fact: piece.weight for piece in pieces for fact in piece.facts}
        return Explanation("reasoning" if pieces else "prior", pieces, subgraph)

    def searched(self, graph, query):
        reached = [np.unique(two_hops(graph, query, row)[2]) for row in range(len(query))]
        return np.repeat(np.arange(len(query)), list(map(len, reached))), np.concatenate(reached)


class Counting(Stage):
    name = "counting"

    def __init__(self, model, data):
        self.model, self.data = model, data

    def step(self, rng, progress):
        triples = self.data.sample(rng, self.model.config.batch)
        query = self.data.query(triples, self.data.graph)
        for row, (_, relation, answer) in enumerate(triples):
            first, second, ends, *_ = two_hops(self.data.graph, query, row)
            np.add.at(self.model.tries.numpy(), (relation, first, second), 1)
            np.add.at(self.model.hits.numpy(), (relation, first, second), ends == answer)
        return 1.0, len(triples)


def register(set_item=dict.__setitem__):
    set_item(sys.modules, "cogkr.models.toy", sys.modules[__name__])
    set_item(METHODS, "toy", Method("toy:Toy", "Two-hop paths, for tests"))


def planted_splits():
    """Houses stand in towns, and towns in lands; `located in` is the two together, and a part of it is held out."""
    rng = np.random.default_rng(0)
    towns = rng.permutation(150) % 40
    base = [(f"t{town}", "part of", f"l{town % 20}") for town in range(40)]
    base += [(f"h{house}", "stands in", f"t{town}") for house, town in enumerate(towns)]
    located = [(f"h{house}", "located in", f"l{town % 20}") for house, town in enumerate(towns)]
    return {"train": base + located[50:], "valid": located[:25], "test": located[25:50]}


def write_facts(path, facts):
    path.write_text("".join("\t".join(fact) + "\n" for fact in facts), encoding="utf-8")
    return path


def write_planted(folder):
    for split, facts in planted_splits().items():
        write_facts(folder / f"{split}.tsv", facts)
    return folder


def read_planted(folder):
    """The planted graph with types, labels such as "Land 3" for `l3`, and descriptions of the houses."""
    kinds = {"h": "House", "t": "Town", "l": "Land"}
    types = {name: kinds[name[0]] for fact in planted_splits()["train"] for name in fact[::2]}
    labels = {name: f"{kind} {name[1:]}" for name, kind in types.items()}
    houses = {head: f"A house in {tail}" for head, kind, tail in planted_splits()["train"] if kind == "stands in"}
    return cogkr.read(folder, types=types, labels=labels, descriptions=houses)


if __name__ == "__main__":
    from cogkr.cli import main
    from cogkr.core import trainer

    trainer.CHECKPOINT_SECONDS = 0.05
    register()
    main()
