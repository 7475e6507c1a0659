"""The single-step methods beside PyKEEN, in one run.

python -m benchmarks.peer speed DATA [MODEL ...]    facts trained and queries ranked a second
python -m benchmarks.peer race DATA [MODEL ...]     the time that cogkr needs for PyKEEN's validation MRR

Both have the same width, batch size and softmax loss, and 64 negatives for each fact. Both are warm.
"""

from __future__ import annotations

import argparse
import json
import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import model_resolver
from pykeen.training import SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback
from pykeen.triples import CoreTriplesFactory

import cogkr
from cogkr.core.ranking import rank_triples
from cogkr.core.stage import TrainingSet
from cogkr.graph.graph import directed
from cogkr.models import method

NEGATIVES = 64
# For each model: its floats, the batch size, and PyKEEN's settings for that size. PyKEEN gathers a relation's
# matrix or runs the network for every negative, so those models are narrower, or their batches smaller.
MODELS: dict[str, tuple[int, int, dict[str, Any]]] = {
    "transe": (256, 1024, {"scoring_fct_norm": 2}),
    "transh": (256, 1024, {}),
    "transr": (64, 256, {"relation_dim": 64, "scoring_fct_norm": 2}),
    "transd": (256, 1024, {}),
    "rotate": (256, 1024, {"embedding_dim": 128}),
    "rescal": (64, 256, {"regularizer": None}),
    "distmult": (256, 1024, {}),
    "complex": (256, 1024, {"embedding_dim": 128}),
    "tucker": (64, 256, {"relation_dim": 64}),
    "conve": (128, 128, {"output_channels": 8, "embedding_width": 16, "input_channels": 1}),
    "proje": (256, 1024, {}),
    "ntn": (32, 256, {"num_slices": 4}),
    "rgcn": (64, 1024, {"num_layers": 1, "decomposition_kwargs": {"num_bases": 4}}),
}
RACERS = ("transe", "complex", "rotate")
# PyKEEN's own defaults hold TransE's entities to the unit sphere, where a softmax cannot become sure of anything.
RACE_SETTINGS = {
    "transe": {"entity_constrainer": None},
    "complex": {"entity_initializer": "xavier_uniform", "relation_initializer": "xavier_uniform"},
}


class _OutOfTimeError(Exception):
    pass


class _Clock(TrainingCallback):
    """Starts after the first batch, and ends the training after `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.batches, self.start, self.spent = seconds, -1, 0.0, 0.0

    def post_batch(self, epoch: int, batch: Any, **kwargs: Any) -> None:
        self.batches += 1
        self.start = self.start or time.perf_counter()
        self.spent = time.perf_counter() - self.start
        if self.spent > self.seconds:
            raise _OutOfTimeError


class Peer:
    def __init__(self, name: str, data: Any, extra: dict[str, Any] | None = None) -> None:
        width, self.batch, settings = MODELS[name]
        sizes = len(data.catalog.entities), len(data.catalog.relations)
        self.facts = CoreTriplesFactory(torch.from_numpy(data.train).long(), *sizes)
        self.known = torch.from_numpy(data.graph().facts).long()
        settings = {"embedding_dim": width, **settings, **(extra or {})}
        self.model = model_resolver.make(name, settings, triples_factory=self.facts, loss="crossentropy", random_seed=0)

    def train(self, seconds: float, rate: float = 0.1) -> tuple[float, float]:
        """Facts a second, and the seconds spent."""
        loop = SLCWATrainingLoop(
            model=self.model,
            triples_factory=self.facts,
            optimizer=torch.optim.Adagrad(self.model.parameters(), rate),
            negative_sampler_kwargs={"num_negs_per_pos": NEGATIVES},
            automatic_memory_optimization=False,
        )
        clock = _Clock(seconds)
        try:
            loop.train(self.facts, num_epochs=10**6, batch_size=self.batch, callbacks=clock, use_tqdm=False)
        except _OutOfTimeError:
            self.model.post_parameter_update()
        return clock.batches * self.batch / clock.spent, clock.spent

    def mrr(self, facts: np.ndarray) -> float:
        triples, size = torch.from_numpy(facts).long(), 16 if self.batch > 256 else 4
        results = RankBasedEvaluator().evaluate(
            self.model, triples, batch_size=size, additional_filter_triples=self.known, use_tqdm=False
        )
        return results.get_metric("both.realistic.inverse_harmonic_mean_rank")


class Ours:
    def __init__(self, name: str, data: Any) -> None:
        (width, batch, _), kind = MODELS[name], method(name)
        self.data, self.known = TrainingSet(data.graph("train")), data.graph()
        settings = kind.defaults(self.data, 600) | {"width": width, "batch_size": batch, "negatives": NEGATIVES}
        torch.manual_seed(0)
        self.model = kind(kind.Config(**settings), self.known.num_entities, self.known.num_relations)
        (self.stage,), self.rng = self.model.stages(self.data), np.random.default_rng(0)
        self.stage.step(self.rng, 0)

    def train(self, seconds: float) -> float:
        start, facts = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < seconds:
            facts += self.stage.step(self.rng, spent / seconds)[1]
        return facts / spent

    def mrr(self, facts: np.ndarray) -> float:
        return float(np.mean(1 / rank_triples(self.model, self.data.graph, directed(facts), self.known)))


def _ranking_speed(mrr: Callable[[np.ndarray], float], facts: np.ndarray, seconds: float) -> float:
    """Queries a second, on ever larger samples until one takes long enough. What the smallest takes is left out."""

    def timed(count: int) -> float:
        start = time.perf_counter()
        mrr(facts[:count])
        return time.perf_counter() - start

    mrr(facts[:1])
    count, fixed = 4, timed(1)
    while (spent := timed(count) - fixed) < seconds / 3 and count < len(facts):
        count = min(4 * count, len(facts))
    return 2 * (count - 1) / spent


def speed(name: str, data: Any, valid: np.ndarray, seconds: float) -> dict[str, float]:
    peer, ours = Peer(name, data), Ours(name, data)
    row = {"train": ours.train(seconds / 2), "peer_train": peer.train(seconds)[0]}
    row |= {"rank": _ranking_speed(ours.mrr, valid, seconds), "peer_rank": _ranking_speed(peer.mrr, valid, seconds)}
    return row | {f"{job}_ratio": row[job] / row[f"peer_{job}"] for job in ("train", "rank")}


def race(name: str, data: Any, valid: np.ndarray, seconds: float) -> dict[str, float]:
    """cogkr starts afresh with ever more time, until it matches PyKEEN on the same 500 validation facts."""
    peer = Peer(name, data, RACE_SETTINGS.get(name))
    row = {"peer_seconds": peer.train(seconds)[1], "peer_mrr": peer.mrr(valid[:500])}
    for share in (80, 40, 20, 10, 5, 1):
        ours = Ours(name, data)
        ours.train(seconds / share)
        row |= {"seconds": seconds / share, "mrr": ours.mrr(valid[:500])}
        if row["mrr"] >= row["peer_mrr"]:
            break
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("speed", "race"))
    parser.add_argument("data")
    parser.add_argument("models", nargs="*")
    parser.add_argument("--seconds", type=float, help="PyKEEN's time for each measurement: 2 for speed, 60 for race")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    job, models, seconds = (speed, MODELS, 2) if arguments.job == "speed" else (race, RACERS, 60)
    data = cogkr.read(arguments.data)
    valid = np.random.default_rng(0).permutation(data.valid)
    for name in arguments.models or models:
        row = job(name, data, valid, arguments.seconds or seconds)
        print(json.dumps({"model": name} | {key: round(value, 3) for key, value in row.items()}), flush=True)


if __name__ == "__main__":
    main()
