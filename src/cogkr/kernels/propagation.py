"""The wide reasoner's search for one query, fused so that its work stays in the processor's cache.

A node is an entity that the query has reached. Each update of a node appends a new version of its state, and version
0 is the zero state. Indices are unsigned wherever they can be, as Numba checks a signed one for being negative.
"""

from __future__ import annotations

import numpy as np
from numpy import uint32

from cogkr.graph.graph import Edges
from cogkr.kernels.jit import inner, int64
from cogkr.kernels.simd import WIDE, add_to, exp, largest, load_wide, maximum, store, total, zeros_wide
from cogkr.kernels.workspace import (
    BIAS,
    BINS,
    BLOCK,
    GAIN,
    GATE,
    KIND,
    LINEAR,
    NODE,
    PER_STEP,
    PROFILE,
    SCORER_BIAS,
    SCORER_OUT,
    SHIFT,
    START,
    STEPS,
    Budget,
    Weights,
    Workspace,
)

_ONE, _MEAN, _EPSILON, _LOWEST = np.float32(1), np.float32(1 / WIDE), np.float32(1e-5), np.float32(-1e30)


@inner
def multiply(x: np.ndarray, count: int, matrix: np.ndarray, out: np.ndarray) -> None:
    """out += x @ matrix, four rows at a time."""
    for i in range(0, count, 4):
        a, b, c, d = load_wide(out, i), load_wide(out, i + 1), load_wide(out, i + 2), load_wide(out, i + 3)
        for k in range(WIDE):
            row = load_wide(matrix, k)
            a, b, c, d = a + row * x[i, k], b + row * x[i + 1, k], c + row * x[i + 2, k], d + row * x[i + 3, k]
        store(out, i, 0, a)
        store(out, i + 1, 0, b)
        store(out, i + 2, 0, c)
        store(out, i + 3, 0, d)


@inner
def _order(keys: np.ndarray, count: int, w: Workspace) -> None:
    """Nodes by falling key into `w.order`: a counting sort, so keys within a thousandth of their range tie."""
    low = high = keys[0]
    for node in range(count):
        low, high = min(low, keys[node]), max(high, keys[node])
    scale = np.float32(BINS - 1) / (high - low + _EPSILON)
    w.bins[:] = 0
    for node in range(count):
        w.work[node] = uint32((high - keys[node]) * scale) & (BINS - 1)  # the mask keeps a NaN in bounds
        w.bins[w.work[node] + 1] += 1
    for i in range(BINS):
        w.bins[i + 1] += w.bins[i]
    for node in range(count):
        w.order[w.bins[w.work[node]]] = node
        w.bins[w.work[node]] += 1


@inner
def _degree(node: int, edges: Edges, unseen: np.ndarray, w: Workspace) -> int:
    """How many of the node's edges the query can see."""
    entity = int64(w.entity[node])
    return edges.offsets[entity + 1] - edges.offsets[entity] - unseen[w.profile[node]]


@inner
def _visible_edges(edges: Edges, entity: int, degree: int, take: int, hidden: np.ndarray, out: np.ndarray) -> None:
    """The places of the first `take` edges, of the `degree` that the query can see."""
    place = edges.offsets[entity]
    if edges.offsets[entity + 1] - place == degree:
        for i in range(take):
            out[i] = place + i
        return
    taken = 0
    while taken < take:
        visible = True
        for fact in hidden:
            visible &= fact != edges.fact[place]
        out[taken] = place
        taken, place = taken + visible, place + 1


@inner
def _sigmoid(logit: np.float32) -> np.float32:
    return _ONE / (_ONE + np.exp(-logit))


@inner
def _push(
    step: int, nodes: int, edges: Edges, budget: Budget, hidden: np.ndarray, unseen: np.ndarray, w: Workspace
) -> int:
    """System 1: list the edges of the nodes with the highest gates, within the budget. Returns the count of nodes."""
    _order(w.gates, nodes, w)
    first = versions = w.first_version[step]
    count, room, chosen = w.first_edge[step], budget.edges, 0
    for source in w.order[:nodes]:
        degree = _degree(source, edges, unseen, w)
        take = min(degree, room) if step == 0 else degree  # the head cannot be passed over, so a hub is sampled
        if take > room:
            continue
        _visible_edges(edges, w.entity[source], degree, take, hidden, w.places)
        sent = w.version[source] if w.version[source] < first else w.previous[w.version[source]]
        gate = _sigmoid(w.gates[source])
        for place in w.places[:take]:
            # Whether a target is new, or new to this step, cannot be predicted: so no branches, only spare writes.
            entity, edge = uint32(edges.target[place]), uint32(count)
            new = int64(w.marks[entity, NODE] < 0)
            node = uint32(w.marks[entity, NODE] + new * (nodes + 1))
            old = int64(w.version[node]) * (1 - new)
            fresh = int64(old < first)
            version = old + fresh * (versions - old)
            w.marks[entity, NODE], w.entity[node], w.version[node] = node, entity, version
            w.profile[node] = w.marks[entity, KIND]
            w.owner[uint32(versions)], w.previous[uint32(versions)] = node, old
            w.source[edge], w.target[edge], w.gate[edge] = sent, version, gate
            w.relation[edge], w.place[edge] = edges.relation[place], place
            nodes, versions, count = nodes + new, versions + fresh, count + 1
        room, chosen = room - take, chosen + 1
        if chosen == budget.nodes or room == 0:
            break
    w.first_version[step + 1], w.first_edge[step + 1] = versions, count
    return nodes


@inner
def _pull(
    step: int, nodes: int, edges: Edges, budget: Budget, hidden: np.ndarray, unseen: np.ndarray, w: Workspace
) -> None:
    """List the edges into the best answers so far from all their reached neighbours."""
    _order(w.scores, nodes, w)
    first = versions = w.first_version[step]
    count = w.first_edge[step]
    for node in w.order[: min(nodes, budget.candidates)]:
        degree, start = _degree(node, edges, unseen, w), count
        take = min(degree, budget.neighbours)
        _visible_edges(edges, w.entity[node], degree, take, hidden, w.places)
        for place in w.places[:take]:
            w.place[uint32(count)] = place
            count += w.marks[uint32(edges.target[place]), NODE] >= 0
        for edge in range(start, count):
            source = uint32(w.marks[uint32(edges.target[w.place[edge]]), NODE])
            w.source[edge] = w.version[source] if w.version[source] < first else w.previous[w.version[source]]
            w.target[edge], w.relation[edge] = versions, edges.relation[w.place[edge]] ^ 1
            w.gate[edge] = _sigmoid(w.gates[source])
        if count > start:
            w.owner[versions], w.previous[versions], w.version[node] = node, w.version[node], versions
            versions += 1
    w.first_version[step + 1], w.first_edge[step + 1] = versions, count


@inner
def sum_messages(step: int, count: int, relations: np.ndarray, w: Workspace) -> None:
    """The summed messages of each version in `w.work[:count]`, whose place there is `w.slot` (else -1)."""
    for i in range(count):
        store(w.sums, i, 0, zeros_wide())
    for edge in range(w.first_edge[step], w.first_edge[step + 1]):
        slot = w.slot[w.target[edge]]
        if slot >= 0:
            sent = load_wide(w.states, w.source[edge]) * w.gate[edge]
            add_to(w.sums, slot, 0, sent * load_wide(relations, w.relation[edge]))


@inner
def mix(step: int, start: int, count: int, own: np.ndarray, weights: Weights, w: Workspace) -> None:
    """For a block of `w.work`: the layer's two inputs, and its normalised output with each row's scale."""
    for i in range(count):
        version, received = w.work[start + i], load_wide(w.sums, start + i)
        profile = w.profile[w.owner[version]]
        store(w.plain, i, 0, received + load_wide(w.states, w.previous[version]))
        store(w.damped, i, 0, received * weights.damping[profile])
        store(w.mixed, i, 0, load_wide(own, BIAS) + load_wide(own, PROFILE) * load_wide(weights.profiles, profile))
    multiply(w.plain, count, weights.matrices[2 * step], w.mixed)
    multiply(w.damped, count, weights.matrices[2 * step + 1], w.mixed)
    for i in range(count):
        w.scale[i] = total(load_wide(w.mixed, i) * load_wide(w.mixed, i))
    for i in range(count):
        w.scale[i] = _ONE / np.sqrt(w.scale[i] * _MEAN + _EPSILON)


@inner
def score_block(start: int, count: int, query: np.ndarray, weights: Weights, w: Workspace) -> None:
    """The answer score of a block of the nodes in `w.work`. Leaves the scorer's input and hidden layer behind."""
    for i in range(count):
        store(w.plain, i, 0, load_wide(w.states, w.version[w.work[start + i]]))
        store(w.mixed, i, 0, load_wide(query, SCORER_BIAS))
    multiply(w.plain, count, weights.matrices[len(weights.matrices) - 1], w.mixed)
    for i in range(count):
        node, hidden = w.work[start + i], maximum(load_wide(w.mixed, i), 0)
        earned = total(hidden * load_wide(query, SCORER_OUT) + load_wide(w.plain, i) * load_wide(query, LINEAR))
        w.scores[node] = w.base[w.profile[node]] + earned


@inner
def search(
    head: int, query: np.ndarray, hidden: np.ndarray, edges: Edges, budget: Budget, weights: Weights, w: Workspace
) -> int:
    """Grow one cognitive graph, and score its nodes. Returns how many there are."""
    store(w.states, 0, 0, zeros_wide())
    store(w.states, 1, 0, load_wide(query, START))
    w.marks[head, NODE], w.entity[0], w.version[0], w.owner[1] = 0, head, 1, 0
    w.profile[0], w.first_version[0], w.first_edge[0], nodes = w.marks[head, KIND], 2, 0, int64(1)
    for step in range(len(weights.relations)):
        own = query[STEPS + PER_STEP * step :]
        for node in range(nodes):
            w.gates[node] = total(load_wide(w.states, w.version[node]) * load_wide(own, GATE))
        if step < budget.hops:
            nodes = _push(step, nodes, edges, budget, hidden, weights.unseen, w)
        else:
            _pull(step, nodes, edges, budget, hidden, weights.unseen, w)
        first, count = w.first_version[step], w.first_version[step + 1] - w.first_version[step]
        for i in range(count):
            w.work[i], w.slot[first + i] = first + i, i
        asked = len(query) - weights.relations.shape[1]
        for relation in range(weights.relations.shape[1]):
            vector = load_wide(weights.relations[step], relation) + load_wide(query, asked + relation)
            store(w.relations[step], relation, 0, vector)
        sum_messages(step, count, w.relations[step], w)
        for start in range(0, count, BLOCK):
            mix(step, start, min(BLOCK, count - start), own, weights, w)
            for i in range(min(BLOCK, count - start)):
                change = maximum(load_wide(w.mixed, i) * w.scale[i] * load_wide(own, GAIN) + load_wide(own, SHIFT), 0)
                store(w.states, first + start + i, 0, load_wide(w.states, w.previous[first + start + i]) + change)
        if step >= budget.hops - 1:  # after the pushes score every node, and after the pull those that changed
            count = nodes if step < budget.hops else count
            for i in range(count):
                w.work[i] = i if step < budget.hops else w.owner[first + i]
            for start in range(0, count, BLOCK):
                score_block(start, min(BLOCK, count - start), query, weights, w)
    return nodes


@inner
def normalise(nodes: int, known: np.ndarray, w: Workspace) -> np.float32:
    """The log-sum-exp of the scores of all entities but the `known`.

    Leaves in `w.shares` each node's part of the sum, and after those the part of each profile's unreached entities.
    """
    shares, count = w.flat_shares, nodes + len(w.base)
    for node in range(nodes):
        w.unreached[w.profile[node]] -= 1
        shares[node] = w.scores[node]
    for entity in known:
        if w.marks[entity, NODE] < 0:
            w.unreached[w.marks[entity, KIND]] -= 1
        else:
            shares[w.marks[entity, NODE]] = _LOWEST
    for profile in range(len(w.base)):
        shares[nodes + profile] = w.base[profile] if w.unreached[profile] > 0 else _LOWEST
    shares[count : count + WIDE] = _LOWEST
    rows, tops, mass = count // WIDE + 1, zeros_wide() + _LOWEST, zeros_wide()
    for row in range(rows):
        tops = maximum(tops, load_wide(w.shares, row))
    top = largest(tops)
    if top == _LOWEST:  # every entity is a known answer
        top = np.float32(0)
    for row in range(rows):
        store(w.shares, row, 0, exp(load_wide(w.shares, row) - top))
    for profile in range(len(w.base)):
        shares[nodes + profile] *= w.unreached[profile]
    for row in range(rows):
        mass += load_wide(w.shares, row)
    for row in range(rows):
        store(w.shares, row, 0, load_wide(w.shares, row) * (_ONE / total(mass)))
    return top + np.log(total(mass))
