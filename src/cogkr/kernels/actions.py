"""A walker's choices: list the edges out of many states at once, and share each state's walks among them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cogkr.graph.graph import Edges, Graph
from cogkr.kernels.jit import int64, kernel
from cogkr.kernels.lookups import Sight, leads_to, listed, span

STOP = -1
"""The fact id of the action that ends a walk where it is. Its relation is the one after the last."""


class Menu(NamedTuple):
    """A graph's edges by entity, relation and hash, so that the first few of a relation are a fair sample."""

    edges: Edges
    ends: np.ndarray  # int64: where the run of each edge's relation ends
    room: np.ndarray  # int64 [entities]: the most edges that each offers
    cap: int  # on an entity's edges of one relation
    stop: int  # the relation of `STOP`

    @staticmethod
    def of(graph: Graph, cap: int) -> Menu:
        def build() -> Menu:
            edges = graph.shuffled_edges.ordered_by(lambda _, relations, __: relations)
            source = edges.source
            bounds = np.flatnonzero(np.diff(source << 32 | edges.relation, prepend=-1, append=-1))
            room = np.bincount(source[bounds[:-1]], np.diff(bounds).clip(max=cap), graph.num_entities)
            ends = np.repeat(bounds[1:], np.diff(bounds))
            return Menu(edges, ends, room.astype(np.int64), cap, 2 * graph.num_relations)

        return graph.derived(("menu", cap), build)


class Actions(NamedTuple):
    """Those of state i stand at `offsets[i]:offsets[i + 1]`. All but the last are int64."""

    offsets: np.ndarray
    state: np.ndarray
    relation: np.ndarray
    target: np.ndarray
    fact: np.ndarray
    crowd: np.ndarray  # float32: the logarithm of the number of the state's actions that have this relation


@kernel
def _list(sight: Sight, menu: Menu, states: tuple, barred: np.ndarray, flags: tuple, out: Actions) -> int:
    (rows, entities), (stops, last), (offsets, relations, targets, facts) = states, flags, menu.edges
    answers, answer_facts = sight.edges.target, sight.edges.fact
    count = out.offsets[0] = 0
    for state in range(len(rows)):
        row, entity = rows[state], entities[state]
        hidden = sight.hidden[sight.hidden_offsets[row] : sight.hidden_offsets[row + 1]]
        low, high = span(sight.edges.offsets, sight.edges.relation, sight.heads[row], sight.relations[row])
        if stops and entity != barred[row] and not leads_to(answers, answer_facts, low, high, hidden, entity):
            out.state[count], out.relation[count], out.target[count] = state, menu.stop, entity
            out.fact[count], out.crowd[count] = STOP, 0
            count += 1
        run = offsets[entity]
        while run < offsets[entity + 1]:
            begun, room, edge = count, menu.cap, run
            run = menu.ends[run]
            while edge < run and room > 0:
                target, fact = int64(targets[edge]), int64(facts[edge])
                edge += 1
                if listed(hidden, fact):
                    continue
                room -= 1
                if not (last and (target == barred[row] or leads_to(answers, answer_facts, low, high, hidden, target))):
                    out.state[count], out.relation[count] = state, relations[edge - 1]
                    out.target[count], out.fact[count] = target, fact
                    count += 1
            crowd = np.log(np.float32(count - begun)) if count > begun + 1 else np.float32(0)
            for at in range(begun, count):
                out.crowd[at] = crowd
        out.offsets[state + 1] = count
    return count


def list_actions(
    sight: Sight, menu: Menu, rows: np.ndarray, entities: np.ndarray, barred: np.ndarray, stops: bool, last: bool
) -> Actions:
    """The visible edges out of each (row, entity), after `STOP` if walks may stop.

    A walk never ends, by `STOP` or on its `last` step, at a stored answer or at its row's `barred` entity.
    """
    room = int(menu.room[entities].sum()) + len(rows)
    offsets, columns = np.empty(len(rows) + 1, np.int64), np.empty((4, room), np.int64)
    out = Actions._make([offsets, *columns, np.empty(room, np.float32)])
    count = _list(sight, menu, (rows, entities), barred, (stops, last), out)
    return Actions(out.offsets, *(column[:count] for column in out[1:]))


@kernel
def _draw(offsets: np.ndarray, chances: np.ndarray, walks: np.ndarray, noise: tuple, taken: np.ndarray) -> None:
    (draws, weights), walk = noise, 0
    for state in range(len(walks)):
        start, stop = offsets[state], offsets[state + 1]
        for _ in range(walks[state] if start < stop else 0):
            mass = np.float32(0)
            for i in range(stop - start):
                mass += chances[start + i] * weights[walk + i]
            mass *= draws[walk]
            i = 0
            while start + i + 1 < stop:
                mass -= chances[start + i] * weights[walk + i]
                if mass < 0:
                    break
                i += 1
            taken[start + i] += 1
            walk += 1


def draw_actions(
    offsets: np.ndarray, chances: np.ndarray, walks: np.ndarray, rng: np.random.Generator, dropout: float
) -> np.ndarray:
    """How many of its state's `walks` take each action. Each walk first drops a share `dropout` of the actions."""
    count, taken = int(walks.sum()), np.zeros(len(chances), np.int64)
    weights = np.where(rng.random(count + np.diff(offsets).max(initial=0)) < dropout, 1e-12, 1).astype(np.float32)
    _draw(offsets, chances, walks, (rng.random(count, np.float32), weights), taken)
    return taken


@kernel
def _allot(offsets: np.ndarray, states: np.ndarray, walks: np.ndarray, tree: tuple, taken: np.ndarray) -> None:
    values, priors, visits = tree
    for i in range(len(states)):
        start, stop, seen = offsets[states[i]], offsets[states[i] + 1], 1
        for action in range(start, stop):
            seen += visits[action]
        for walk in range(walks[i] if start < stop else 0):
            best, top, scale = start, np.float32(-1), np.sqrt(np.float32(seen + walk))
            for action in range(start, stop):
                bound = values[action] + priors[action] * scale / np.float32(1 + visits[action] + taken[action])
                if bound > top:
                    best, top = action, bound
            taken[best] += 1


def allot_actions(
    offsets: np.ndarray,
    states: np.ndarray,
    walks: np.ndarray,
    values: np.ndarray,
    priors: np.ndarray,
    visits: np.ndarray,
) -> np.ndarray:
    """How many of the `walks` at `states` take each action, when each in turn takes the highest bound of PUCT.

    That is `value + prior * sqrt(1 + the state's visits) / (1 + the action's visits)`, these walks included.
    """
    taken = np.zeros(len(values), np.int64)
    _allot(offsets, states, walks, (values, priors, visits), taken)
    return taken
