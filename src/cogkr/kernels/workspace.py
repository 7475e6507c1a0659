"""The arrays that the wide reasoner's kernels read and write."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from cogkr.kernels.simd import WIDE

BINS = 1024
BLOCK = 48  # nodes whose layers are computed together, within the first-level cache
SCORE, LIST, LEARN, EXPLAIN = range(4)
# The rows of a query relation's matrix: these, then PER_STEP rows for each step, then one for each directed relation.
START, BASE, LINEAR, SCORER_BIAS, SCORER_OUT, STEPS = range(6)
GATE, BIAS, PROFILE, GAIN, SHIFT, PER_STEP = range(6)
NODE, KIND = range(2)


class Budget(NamedTuple):
    hops: int  # steps that push; a last one pulls, if there are `candidates`
    nodes: int  # that a step expands
    edges: int  # that a step pushes along
    candidates: int  # that pull
    neighbours: int  # that each of those looks at
    loss_floor: float  # rivals with less probability are resampled to this much
    state_floor: float  # an update whose gradient has a smaller norm is passed over


class Weights(NamedTuple):
    queries: np.ndarray  # [kinds, rows, WIDE], a matrix for each kind of query
    relations: np.ndarray  # [steps, directed relations, WIDE]
    matrices: np.ndarray  # [2 * steps + 1, WIDE, WIDE], two for each step and one for the scorer
    transposed: np.ndarray  # each of those
    profiles: np.ndarray  # [profiles, WIDE]
    unseen: np.ndarray  # int64 [profiles], edges of hidden facts
    damping: np.ndarray  # [profiles], falling with the degree


class Batch(NamedTuple):
    """Each `*_offsets` cuts the array after it into rows."""

    heads: np.ndarray
    kinds: np.ndarray  # each row's matrix in `Weights.queries`
    hidden_offsets: np.ndarray
    hidden: np.ndarray
    known_offsets: np.ndarray
    known: np.ndarray  # stored answers, which stay out of the softmax's sum
    changed_offsets: np.ndarray
    changed: np.ndarray  # entities at the ends of hidden facts, whose profiles are the last ones, in this order
    profile_of: np.ndarray  # int32 [entities]
    members: np.ndarray  # float32 [profiles], how many entities have each
    wanted_offsets: np.ndarray
    wanted: np.ndarray  # entities to LIST besides those that are reached
    answers: np.ndarray  # to LEARN or EXPLAIN
    offsets: np.ndarray  # to LEARN: uniform in [0, 1)
    scores: np.ndarray  # written: log-probabilities [rows, n] of all entities to SCORE, the `listed`, or the answers
    listed: np.ndarray  # written to LIST: int32 [rows, n] entities, of which each row has its `counts`
    counts: np.ndarray
    d_queries: np.ndarray  # written to LEARN or EXPLAIN: [rows, rows of a matrix, WIDE]


class Workspace(NamedTuple):
    """Scratch space by entity, node, version, edge, step and profile, and the gradients of the shared weights."""

    marks: np.ndarray  # [entities, 2]: the NODE of each entity, or -1, and its KIND of profile. One cache miss for both
    entity: np.ndarray
    profile: np.ndarray
    version: np.ndarray  # the latest
    gates: np.ndarray  # logits
    scores: np.ndarray
    order: np.ndarray
    work: np.ndarray  # the nodes or versions in hand
    sums: np.ndarray  # messages, by place in `work`
    live: np.ndarray  # whether the node has a gradient
    d_scores: np.ndarray
    d_states: np.ndarray
    states: np.ndarray
    owner: np.ndarray  # the node
    previous: np.ndarray
    slot: np.ndarray  # the place in `work`
    kept: np.ndarray  # the relevance of the previous version to this one
    source: np.ndarray  # a version
    target: np.ndarray  # a version
    relation: np.ndarray
    place: np.ndarray  # in the graph's edges
    gate: np.ndarray
    relevance: np.ndarray
    first_version: np.ndarray  # of each step
    first_edge: np.ndarray
    base: np.ndarray  # the score of an unreached entity
    base_kind: np.ndarray  # whose scores `base` holds
    unreached: np.ndarray  # how many entities
    shares: np.ndarray
    bins: np.ndarray
    places: np.ndarray
    relations: np.ndarray
    plain: np.ndarray
    damped: np.ndarray
    mixed: np.ndarray
    scale: np.ndarray
    d_query: np.ndarray
    d_profiles: np.ndarray
    d_matrices: np.ndarray
    d_relations: np.ndarray
    flat_shares: np.ndarray  # the same memory as `shares`


def most_nodes(budget: Budget, num_entities: int, num_edges: int) -> int:
    return min(num_entities, 1 + budget.hops * min(budget.edges, num_edges))


def new_marks(profile_of: np.ndarray) -> np.ndarray:
    """All that a workspace holds for each entity. A search leaves it as it was, so it serves again and again."""
    marks = np.full((len(profile_of), 2), -1, np.int32)
    marks[:, KIND] = profile_of
    return marks


def new_workspace(
    budget: Budget, weights: Weights, batch: Batch, num_edges: int, mode: int, marks: np.ndarray
) -> Workspace:

    def empty(dtype: torch.dtype, *shape: int) -> np.ndarray:
        return torch.empty(shape, dtype=dtype).numpy()  # torch aligns to cache lines, and NumPy does not

    floats, ints, indices = (partial(empty, dtype) for dtype in (torch.float32, torch.int32, torch.uint32))
    longs, flags = partial(empty, torch.int64), partial(empty, torch.bool)
    entities, profiles, (steps, relations, _) = len(batch.profile_of), len(weights.profiles), weights.relations.shape
    pushed = min(budget.edges, num_edges)
    nodes = most_nodes(budget, entities, num_edges) + 1
    versions = 3 + budget.hops * min(entities, pushed) + min(entities, budget.candidates)
    links = 1 + budget.hops * pushed + min(budget.candidates * budget.neighbours, num_edges)
    shares = floats((nodes + profiles) // WIDE + 2, WIDE)
    w = Workspace(
        marks=marks,
        entity=indices(nodes),
        profile=indices(nodes),
        version=indices(nodes),
        gates=floats(nodes),
        scores=floats(nodes),
        order=indices(nodes),
        work=indices(nodes),
        sums=floats(nodes, WIDE),
        live=flags(nodes),
        d_scores=floats(nodes),
        d_states=floats(nodes, WIDE),
        states=floats(versions, WIDE),
        owner=indices(versions),
        previous=indices(versions),
        slot=ints(versions),
        kept=floats(versions),
        source=indices(links),
        target=indices(links),
        relation=indices(links),
        place=indices(links),
        gate=floats(links),
        relevance=floats(links),
        first_version=longs(steps + 1),
        first_edge=longs(steps + 1),
        base=floats(profiles),
        base_kind=longs(1),
        unreached=floats(profiles),
        shares=shares,
        bins=indices(BINS + 1),
        places=indices(max(budget.edges, budget.neighbours)),
        relations=floats(steps, relations, WIDE),
        plain=floats(BLOCK, WIDE),
        damped=floats(BLOCK, WIDE),
        mixed=floats(BLOCK, WIDE),
        scale=floats(BLOCK),
        d_query=floats(weights.queries.shape[1], WIDE),
        d_profiles=floats(profiles, WIDE),
        d_matrices=floats(len(weights.matrices), WIDE, WIDE),
        d_relations=floats(steps, relations, WIDE),
        flat_shares=shares.reshape(-1),
    )
    w.base_kind[:] = -1
    w.plain[:] = w.damped[:] = w.mixed[:] = 0  # a block's spare rows are multiplied too
    if mode >= LEARN:
        w.d_profiles[:] = w.d_matrices[:] = w.d_relations[:] = 0
    return w
