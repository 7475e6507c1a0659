"""Speed and memory of the multi-step methods.

    python -m benchmarks.multi_step_speed walkers DATA [METHOD ...]   training, beside a padded rollout in the same run
    python -m benchmarks.multi_step_speed query DATA [METHOD ...]     one warm prediction with its explanation
    python -m benchmarks.multi_step_speed hubs DATA [METHOD ...]      the same, with peak memory, after adding hubs

Times are seconds of processor time, so run it on one thread (OMP_NUM_THREADS=1). Other work then disturbs it little.
"""

from __future__ import annotations

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

import cogkr
from benchmarks.padded_walker import PaddedWalker
from cogkr.core.calibration import Calibration
from cogkr.core.model import Model, build
from cogkr.core.stage import Stage, TrainingSet
from cogkr.data.dataset import Dataset
from cogkr.graph import Catalog
from cogkr.models import METHODS, method
from cogkr.models.walkers.reinforce import PolicyStage
from cogkr.tasks.trained import Trained

WALKERS = [name for name, entry in METHODS.items() if entry.location.startswith("walkers.")]
MULTI_STEP = [name for name, entry in METHODS.items() if entry.location.startswith("paths.")] + WALKERS
PADDED_WIDTH, PADDED_QUERIES = 200, 64  # the edges for each entity are those of the MINERVA paper
HUBS, HUB_EDGES = 3, 100_000


def rates(works: list[Callable[[], int]], seconds: float) -> np.ndarray:
    """Queries a second of each. They take turns, so that a change in the machine's load falls on all alike."""
    spent, queries = np.zeros((2, len(works)))
    for work in works:
        work()
    while spent.min() < seconds:
        turn, start = spent.argmin(), time.process_time()
        queries[turn] += works[turn]()
        spent[turn] += time.process_time() - start
    return queries / spent


def briefly_trained(name: str, dataset: Dataset, data: TrainingSet, steps: int) -> tuple[Model, list[Stage]]:
    kind, graph, rng = method(name), data.graph, np.random.default_rng(0)
    model = build(kind, kind.Config(**kind.defaults(data, 600)), graph.num_entities, graph.num_relations)
    model = model.about(dataset.catalog)
    stages = model.stages(data)
    for stage in stages:
        for _ in range(min(steps, stage.max_steps or steps)):
            stage.step(rng, 0)
        stage.finish()
    return model, stages


def walkers(dataset: Dataset, names: list[str], steps: int, seconds: float) -> None:
    """The padded form does MINERVA's work alone, which each other walker does with more besides."""
    data, rng = TrainingSet(dataset.graph("train"), dataset.valid), np.random.default_rng(0)
    model, _ = briefly_trained("minerva", dataset, data, 1)
    padded = PaddedWalker(model.requires_grad_(), data.graph, min(PADDED_WIDTH, int(data.graph.degree.max())))
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)

    def train_padded() -> int:
        batch = data.sample(rng, PADDED_QUERIES)
        optimizer.zero_grad()
        padded.loss(data.query(batch, data.graph), batch[:, 2], model.config.rollouts).backward()
        optimizer.step()
        return PADDED_QUERIES

    def train(name: str) -> Callable[[], int]:
        stage = [one for one in briefly_trained(name, dataset, data, steps)[1] if isinstance(one, PolicyStage)][-1]
        return lambda: stage.step(rng, 0)[1]

    names = names or WALKERS
    slow, *fast = rates([train_padded, *map(train, names)], seconds)
    print(f"padded: {slow:,.0f} queries/s")
    for name, own in zip(names, fast, strict=True):
        print(f"{name}: {own:,.0f} queries/s, ratio {own / slow:.1f}")


def query(dataset: Dataset, names: list[str], steps: int, seconds: float) -> None:
    data, catalog = TrainingSet(dataset.graph("train"), dataset.valid), dataset.catalog
    calibration, facts = Calibration.default(data.graph), np.random.default_rng(0).permutation(data.valid)
    for name in names or MULTI_STEP:
        model, _ = briefly_trained(name, dataset, data, steps)
        reasoner, times = cogkr.Reasoner(Trained(model, catalog, data.graph, data.graph.facts, calibration, {})), []
        for head, relation, _ in facts[:101]:
            start = time.process_time()
            reasoner.predict(catalog.entities[head], catalog.relations[relation], k=1, explain=True)
            times.append(1000 * (time.process_time() - start))
        median, slow = np.percentile(times[1:], [50, 95])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{name}: median {median:.1f} ms, 95th percentile {slow:.1f} ms; peak so far {peak:.2f} GB", flush=True)


def hubs(dataset: Dataset, names: list[str], steps: int, seconds: float) -> None:
    """Each hub has one edge from every entity, and from enough new ones. Half the questions are asked at a hub."""
    old = dataset.catalog
    count = max(len(old.entities), HUB_EDGES) + HUBS
    entities = [*old.entities, *(f"added {place}" for place in range(len(old.entities), count))]
    centres, spokes = count - 1 - np.arange(HUBS), np.arange(count - HUBS)
    added = np.concatenate([np.column_stack([0 * spokes + hub, 0 * spokes + hub % 2, spokes]) for hub in centres])
    valid = np.concatenate([dataset.valid[:50], added[:: len(added) // 50] + np.array([0, 1, 0])])
    train = np.concatenate([dataset.train, added]).astype(np.int32)
    query(replace(dataset, catalog=Catalog(entities, old.relations), train=train, valid=valid), names, steps, seconds)


def main() -> None:
    jobs = {job.__name__: job for job in (walkers, query, hubs)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data")
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--steps", type=int, default=30, help="of each stage, before anything is timed")
    parser.add_argument("--seconds", type=float, default=3, help="for each timing of training")
    arguments = parser.parse_intermixed_args()
    jobs[arguments.job](cogkr.read(arguments.data), arguments.methods, arguments.steps, arguments.seconds)


if __name__ == "__main__":
    main()
