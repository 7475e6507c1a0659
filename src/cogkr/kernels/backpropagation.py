"""The wide reasoner on a batch: scores, or the loss with its gradient, or the relevance of each edge.

The backward pass recomputes what it needs from the versions of the states and the list of edges, and visits only the
nodes that have a gradient.
"""

from __future__ import annotations

from collections import deque

import numpy as np
from numpy import uint32

from cogkr.graph.graph import Edges
from cogkr.kernels.jit import inner, int64, kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.propagation import mix, multiply, normalise, score_block, search, sum_messages
from cogkr.kernels.simd import WIDE, add_to, if_positive, load_wide, maximum, store, total, zeros_wide
from cogkr.kernels.workspace import (
    BASE,
    BIAS,
    BLOCK,
    GAIN,
    GATE,
    KIND,
    LEARN,
    LINEAR,
    LIST,
    NODE,
    PER_STEP,
    PROFILE,
    SCORE,
    SCORER_BIAS,
    SCORER_OUT,
    SHIFT,
    START,
    STEPS,
    Batch,
    Budget,
    Weights,
    Workspace,
    new_marks,
    new_workspace,
)

_ONE, _MEAN = np.float32(1), np.float32(1 / WIDE)


@inner
def _add_outer(x: np.ndarray, y: np.ndarray, count: int, out: np.ndarray) -> None:
    """out += x.T @ y."""
    for k in range(0, WIDE, 2):
        a, b = load_wide(out, k), load_wide(out, k + 1)
        for i in range(count):
            a, b = a + load_wide(y, i) * x[i, k], b + load_wide(y, i) * x[i, k + 1]
        store(out, k, 0, a)
        store(out, k + 1, 0, b)


@inner
def _seed_gradient(item: int, grad: np.float32, nodes: int, query: np.ndarray, weights: Weights, w: Workspace) -> None:
    """Give `grad` to the score of a node or, from `nodes` on, of a profile's unreached entities."""
    profile = item - nodes
    if item < nodes:
        profile = int64(w.profile[item])
        w.d_scores[item] += grad
    add_to(w.d_query, BASE, 0, load_wide(weights.profiles, profile) * grad)
    add_to(w.d_profiles, profile, 0, load_wide(query, BASE) * grad)


@inner
def _backward_scorer(nodes: int, query: np.ndarray, weights: Weights, w: Workspace) -> None:
    count, last = int64(0), len(weights.matrices) - 1
    for node in range(nodes):
        w.live[node] = w.d_scores[node] != 0
        w.work[count] = node
        count += w.live[node]
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        score_block(start, size, query, weights, w)
        for i in range(size):
            grad, hidden = w.d_scores[w.work[start + i]], load_wide(w.mixed, i)
            add_to(w.d_query, SCORER_OUT, 0, maximum(hidden, 0) * grad)
            add_to(w.d_query, LINEAR, 0, load_wide(w.plain, i) * grad)
            store(w.mixed, i, 0, if_positive(hidden, load_wide(query, SCORER_OUT) * grad, 0))
            add_to(w.d_query, SCORER_BIAS, 0, load_wide(w.mixed, i))
            store(w.damped, i, 0, load_wide(query, LINEAR) * grad)
        _add_outer(w.plain, w.mixed, size, w.d_matrices[last])
        multiply(w.mixed, size, weights.transposed[last], w.damped)
        for i in range(size):
            store(w.d_states, w.work[start + i], 0, load_wide(w.damped, i))


@inner
def _backward_step(step: int, learning: bool, floor: float, query: np.ndarray, weights: Weights, w: Workspace) -> None:
    """Back through one step. To explain, gates and norms count as constants: relevance is then conserved."""
    own, d_own = query[STEPS + PER_STEP * step :], w.d_query[STEPS + PER_STEP * step :]
    count = int64(0)
    for version in range(w.first_version[step], w.first_version[step + 1]):
        node, w.slot[version] = w.owner[version], -1
        if w.live[node] and not total(load_wide(w.d_states, node) * load_wide(w.d_states, node)) < floor * floor:
            w.slot[version], w.work[count] = count, version
            count += 1
    relations, d_relations = w.relations[step], w.d_relations[step]
    sum_messages(step, count, relations, w)
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        mix(step, start, size, own, weights, w)
        for i in range(size):
            node, normal = w.owner[w.work[start + i]], load_wide(w.mixed, i) * w.scale[i]
            grad = if_positive(normal * load_wide(own, GAIN) + load_wide(own, SHIFT), load_wide(w.d_states, node), 0)
            add_to(d_own, GAIN, 0, grad * normal)
            add_to(d_own, SHIFT, 0, grad)
            grad *= load_wide(own, GAIN) * w.scale[i]
            if learning:
                grad -= normal * (total(grad * normal) * _MEAN)
            profile = w.profile[node]
            add_to(d_own, BIAS, 0, grad)
            add_to(d_own, PROFILE, 0, grad * load_wide(weights.profiles, profile))
            add_to(w.d_profiles, profile, 0, grad * load_wide(own, PROFILE))
            store(w.mixed, i, 0, grad)
        for half in range(2):
            inputs = w.damped if half else w.plain
            _add_outer(inputs, w.mixed, size, w.d_matrices[2 * step + half])
            for i in range(size):
                store(inputs, i, 0, zeros_wide())
            multiply(w.mixed, size, weights.transposed[2 * step + half], inputs)
        for i in range(size):
            version = w.work[start + i]
            node = w.owner[version]
            damping = weights.damping[w.profile[node]]
            store(w.sums, start + i, 0, load_wide(w.plain, i) + load_wide(w.damped, i) * damping)
            add_to(w.d_states, node, 0, load_wide(w.plain, i))
            w.kept[version] = total(load_wide(w.d_states, node) * load_wide(w.states, w.previous[version]))
    d_asked = w.d_query[len(query) - len(relations) :]
    for edge in range(w.first_edge[step], w.first_edge[step + 1]):
        slot, w.relevance[edge] = w.slot[w.target[edge]], 0
        if slot >= 0:
            node, relation, state = w.owner[w.source[edge]], w.relation[edge], load_wide(w.states, w.source[edge])
            d_message = load_wide(w.sums, slot) * w.gate[edge]
            add_to(d_relations, relation, 0, d_message * state)
            add_to(d_asked, relation, 0, d_message * state)
            d_state = d_message * load_wide(relations, relation)
            w.relevance[edge] = total(d_state * state)
            if learning:
                d_logit = w.relevance[edge] * (_ONE - w.gate[edge])
                add_to(d_own, GATE, 0, state * d_logit)
                d_state += load_wide(own, GATE) * d_logit
            store(w.d_states, node, 0, d_state + load_wide(w.d_states, node) if w.live[node] else d_state)
            w.live[node] = True


@inner
def _seed_loss(nodes: int, loss_floor: float, offset: float, query: np.ndarray, weights: Weights, w: Workspace) -> None:
    """The softmax's gradient. Shares below `loss_floor` are resampled to that size: unbiased, and far fewer."""
    floor, carried = np.float32(loss_floor), np.float32(offset * loss_floor)
    for item in range(nodes + len(w.base)):
        share = w.flat_shares[item]
        if share < floor:
            carried += share
            if carried < floor:
                continue
            carried, share = carried - floor, floor
        _seed_gradient(item, share, nodes, query, weights, w)


@kernel
def _run_row(row: int, mode: int, edges: Edges, budget: Budget, weights: Weights, batch: Batch, w: Workspace) -> None:
    query = weights.queries[batch.kinds[row]]
    for profile in range(len(w.base)):
        w.unreached[profile] = batch.members[profile]
    if batch.kinds[row] != w.base_kind[0]:
        w.base_kind[0] = batch.kinds[row]
        for profile in range(len(w.base)):
            w.base[profile] = total(load_wide(weights.profiles, profile) * load_wide(query, BASE))
    changed = range(batch.changed_offsets[row], batch.changed_offsets[row + 1])
    for i in changed:  # the ends of hidden facts have profiles of their own, after the graph's
        w.unreached[w.marks[batch.changed[i], KIND]] -= 1
        w.marks[batch.changed[i], KIND] = len(w.base) - len(batch.changed) + i
        w.unreached[w.marks[batch.changed[i], KIND]] += 1

    hidden = batch.hidden[batch.hidden_offsets[row] : batch.hidden_offsets[row + 1]]
    nodes = search(batch.heads[row], query, hidden, edges, budget, weights, w)
    log_mass = normalise(nodes, batch.known[batch.known_offsets[row] : batch.known_offsets[row + 1]], w)
    if mode == SCORE:
        scores = batch.scores[row]
        for entity in range(len(scores)):
            scores[entity] = w.base[uint32(w.marks[entity, KIND])] - log_mass
        for node in range(nodes):
            scores[w.entity[node]] = w.scores[node] - log_mass
    elif mode == LIST:
        scores, listed, count = batch.scores[row], batch.listed[row], nodes
        for node in range(nodes):
            listed[node], scores[node] = w.entity[node], w.scores[node] - log_mass
        for entity in batch.wanted[batch.wanted_offsets[row] : batch.wanted_offsets[row + 1]]:
            if w.marks[entity, NODE] < 0:
                listed[count], scores[count] = entity, w.base[w.marks[entity, KIND]] - log_mass
                count += 1
        batch.counts[row] = count
    else:
        node, profile = int64(w.marks[batch.answers[row], NODE]), w.marks[batch.answers[row], KIND]
        batch.scores[row, 0] = (w.base[profile] if node < 0 else w.scores[node]) - log_mass
        w.d_scores[:nodes] = 0
        for i in range(len(query)):
            store(w.d_query, i, 0, zeros_wide())
        if mode == LEARN:
            _seed_loss(nodes, budget.loss_floor, batch.offsets[row], query, weights, w)
        pull = -_ONE if mode == LEARN else _ONE
        _seed_gradient(nodes + profile if node < 0 else node, pull, nodes, query, weights, w)
        _backward_scorer(nodes, query, weights, w)
        for step in range(len(weights.relations) - 1, -1, -1):
            _backward_step(step, mode == LEARN, budget.state_floor, query, weights, w)
        if w.live[0]:
            store(w.d_query, START, 0, load_wide(w.d_states, 0))
        for i in range(len(query)):
            store(batch.d_queries[row], i, 0, load_wide(w.d_query, i))

    for node in range(nodes):
        w.marks[w.entity[node], NODE] = -1
    for i in changed:
        w.marks[batch.changed[i], KIND] = batch.profile_of[batch.changed[i]]


def run_batch(
    mode: int, edges: Edges, budget: Budget, weights: Weights, batch: Batch, idle: deque[np.ndarray]
) -> list[Workspace]:
    """Each thread takes a run of rows, in a workspace of its own. See `Batch` for what each `mode` writes.

    `idle` keeps the marks for these profiles from call to call: making them takes time for every entity.
    """

    def run(part: slice) -> Workspace:
        try:
            marks = idle.pop()
        except IndexError:
            marks = new_marks(batch.profile_of)
        w = new_workspace(budget, weights, batch, len(edges.target), mode, marks)
        for row in range(part.start, part.stop):
            _run_row(row, mode, edges, budget, weights, batch, w)
        idle.append(marks)
        return w

    return in_parallel(run, len(batch.heads))
