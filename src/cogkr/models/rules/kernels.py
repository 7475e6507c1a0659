"""The loops that mine and apply rules. They share `walk` and the look-ups, so they share a file.

Object identity holds throughout: a rule's variables stand for entities that differ from each other and from its
constants. Work is counted in visible edges and in look-ups, so a hidden fact never changes where a search stops.
Arguments are cast to int64 at each call, since Numba would compile the callee again for an int32 or a literal.
"""

from __future__ import annotations

import numpy as np
from numpy import int64

from cogkr.graph.graph import Slots
from cogkr.kernels.jit import kernel
from cogkr.models.rules.index import Holders, Scratch
from cogkr.models.rules.table import ITSELF, MAX_LENGTH, NONE

NODE, NEXT, STOP, BLOCKER = range(4)  # rows of `Scratch.stack`
UNUSED = np.iinfo(np.int32).max
"""Pads a candidate's rules. It sorts after every rule."""


@kernel
def _find(values: np.ndarray, start: int, stop: int, value: int) -> int:
    """The first place of `value` in the sorted values[start:stop], or NONE."""
    if start == stop:
        return NONE
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (values[start + half - 1] < value)
        size -= half
    return start if values[start] == value else NONE


@kernel
def walk(
    slots: Slots, scratch: Scratch, hidden: np.ndarray, path: np.ndarray, start: int, goal: int, budget: int
) -> tuple[int, int]:
    """Follow `path` from `start` without revisiting an entity: (distinct ends put in `scratch.ends`, work done).

    It stops when the budget is spent, or on reaching `goal`: the edges to it are then `stack[NEXT] - 1`.
    A node is expanded once for each depth, unless an earlier node of the path blocked part of its expansion.
    """
    offsets, relations, edges, targets, facts = slots
    marks, ends, _, stack, clock = scratch
    clock[0] += 1
    stamp, last = clock[0], 0
    while last + 1 < MAX_LENGTH and path[last + 1] != NONE:
        last += 1
    found, work, depth, node = 0, 0, -1, start
    while work < budget:
        if node != NONE:
            work += 1
            slot = _find(relations, offsets[node], offsets[node + 1], int64(path[depth + 1]))
            if slot != NONE:
                depth += 1
                stack[NODE, depth], stack[BLOCKER, depth] = node, depth
                stack[NEXT, depth], stack[STOP, depth] = edges[slot], edges[slot + 1]
            elif depth < 0:
                break
            else:
                marks[last - depth, node] = stamp
            node = NONE
        edge, stop = stack[NEXT, depth], stack[STOP, depth]
        while edge < stop and work < budget and node == NONE:
            target = targets[edge]
            edge += 1
            if len(hidden) and _find(hidden, int64(0), len(hidden), int64(facts[edge - 1])) != NONE:
                continue
            work += 1
            if marks[last - depth, target] == stamp or target == start:
                continue
            earlier = depth
            while earlier > 0 and stack[NODE, earlier] != target:
                earlier -= 1
            if earlier > 0:
                stack[BLOCKER, depth] = min(stack[BLOCKER, depth], earlier)
            elif depth < last:
                node = target
            else:
                marks[0, target] = stamp
                ends[found] = target
                found += 1
                if target == goal:
                    budget = 0
        stack[NEXT, depth] = edge
        if node == NONE:
            if depth == 0:
                break
            if stack[BLOCKER, depth] == depth:
                marks[last - depth + 1, stack[NODE, depth]] = stamp
            depth -= 1
            stack[BLOCKER, depth] = min(stack[BLOCKER, depth], stack[BLOCKER, depth + 1])
    return found, work


@kernel
def propose(
    slots: Slots, scratch: Scratch, pairs: np.ndarray, draws: np.ndarray, length: int, found: np.ndarray
) -> int:
    """Random walks from each pair's first entity. Whenever one comes next to the second, that path is a find.

    `draws` is uniform [pairs, walks, length - 1]. `found` takes rows of (pair, padded path), and a pair may fill
    its even share of them. Returns how many rows were written.
    """
    offsets, relations, edges, targets, _ = slots
    marks, _, place, stack, clock = scratch
    count, quota = 0, len(found) // len(pairs)
    for pair in range(len(pairs)):
        start, goal, limit = pairs[pair, 0], pairs[pair, 1], count + quota
        clock[0] += 1
        for slot in range(offsets[goal], offsets[goal + 1]):
            for edge in range(edges[slot], edges[slot + 1]):
                # Of several edges from one neighbour to the goal, each gets its turn in some pair.
                if marks[0, targets[edge]] != clock[0] or draws[pair, edge % draws.shape[1], 0] < 0.5:
                    marks[0, targets[edge]], place[targets[edge]] = clock[0], relations[slot] ^ 1
        for attempt in range(draws.shape[1]):
            node = start
            for depth in range(length - 1):
                # A relation first, then one of its edges: a hub's one large relation must not crowd out the others.
                draw = draws[pair, attempt, depth] * (offsets[node + 1] - offsets[node])
                slot = offsets[node] + int(draw)
                stack[NODE, depth], stack[NEXT, depth] = node, relations[slot]
                node = targets[edges[slot] + int((draw - int(draw)) * (edges[slot + 1] - edges[slot]))]
                repeated = node == goal
                for earlier in range(depth + 1):
                    repeated |= node == stack[NODE, earlier]
                if repeated:
                    break
                if marks[0, node] == clock[0] and count < limit:
                    found[count, 0], found[count, depth + 2] = pair, place[node]
                    for earlier in range(depth + 1):
                        found[count, earlier + 1] = stack[NEXT, earlier]
                    count += 1
    return count


@kernel
def count_closed(
    slots: Slots,
    holders: Holders,
    scratch: Scratch,
    nothing: np.ndarray,
    rules: np.ndarray,
    draws: np.ndarray,
    budget: int,
    counts: np.ndarray,
) -> None:
    """For each row (head, path) of `rules`, add up `counts`: (support, groundings, start entities tried).

    Starts are tried in a scattered order, from a random one on, until all are done or the budget is spent. A rule
    that has found support gets a larger budget, and so does one whose few starts have each taken much work.
    """
    offsets, relations, edges, targets, _ = slots
    for rule in range(len(rules)):
        path = rules[rule, 1:]
        first = holders.offsets[path[0]]
        size = holders.offsets[path[0] + 1] - first
        position, spent = int(draws[rule] * size), 0
        for tried in range(size):
            if spent >= (8 * budget if tried < 16 or 0 < counts[rule, 0] < 200 else budget):
                break
            position = (position + 2654435761) % size  # a prime above any size, so every start comes up once
            start = int64(holders.entity[first + position])
            found, work = walk(slots, scratch, nothing, path, start, int64(NONE), budget)
            slot = _find(relations, offsets[start], offsets[start + 1], int64(rules[rule, 0])) if found else NONE
            if slot != NONE:
                low, high = int64(edges[slot]), int64(edges[slot + 1])
                for end in range(found):
                    counts[rule, 0] += _find(targets, low, high, int64(scratch.ends[end])) != NONE
            counts[rule, 1] += found
            counts[rule, 2] += 1
            spent += work


@kernel
def count_shared(
    slots: Slots,
    bodies: np.ndarray,
    members: np.ndarray,
    constant: int,
    hub: int,
    counts: np.ndarray,
    touched: np.ndarray,
) -> int:
    """Count how many of `members` satisfy each one-atom body, and list the bodies that any does in `touched`.

    The body s(X,d) is numbered by the slot of (d, inverse of s), which `bodies` gives for each edge, and s(X,A) by
    the number of slots plus s. Members come smallest first; one with over `hub` edges adds no s(X,d) of its own,
    and is only looked up for those of the others.
    """
    offsets, relations, edges, targets, _ = slots
    size = 0
    for member in members:
        small = edges[offsets[member + 1]] - edges[offsets[member]] <= hub
        for slot in range(offsets[member], offsets[member + 1]):
            start, stop = edges[slot], edges[slot + 1]
            if stop - start > 1 or targets[start] != constant:
                body = len(relations) + relations[slot]
                touched[size] = body
                size += counts[body] == 0
                counts[body] += 1
            for edge in range(start, stop if small else start):
                body = bodies[edge]
                touched[size] = body
                size += counts[body] == 0
                counts[body] += 1
        for place in range(0 if small else size):
            body = touched[place]
            if body < len(relations):
                counts[body] += _find(targets, int64(edges[body]), int64(edges[body + 1]), int64(member)) != NONE
    return size


@kernel
def _credit(place: np.ndarray, entities: np.ndarray, best: np.ndarray, size: int, entity: int, rule: int) -> int:
    """Note that `rule` predicts `entity`, which keeps its best few rules in order. Returns the number of candidates."""
    row, column = place[entity], best.shape[1] - 1
    if row >= size or entities[row] != entity:
        if size == len(entities):
            return size
        row = place[entity] = size
        entities[row] = entity
        size += 1
        best[row, 0] = rule
        for other in range(column):
            best[row, other + 1] = UNUSED
    elif rule < best[row, column]:
        while column > 0 and best[row, column - 1] > rule:
            best[row, column] = best[row, column - 1]
            column -= 1
        best[row, column] = rule
    return size


@kernel
def witness(slots: Slots, hidden: np.ndarray, entity: int, relation: int, barred: int) -> int:
    """The fact of the entity's first visible `relation` edge to an entity other than itself and `barred`, or NONE."""
    offsets, relations, edges, targets, facts = slots
    slot = _find(relations, offsets[entity], offsets[entity + 1], relation)
    if slot != NONE:
        for edge in range(edges[slot], edges[slot + 1]):
            fact = int64(facts[edge])
            if entity != targets[edge] != barred and _find(hidden, int64(0), len(hidden), fact) == NONE:
                return int(fact)
    return NONE


@kernel
def apply_closed(
    slots: Slots,
    scratch: Scratch,
    hidden: np.ndarray,
    head: int,
    rules: np.ndarray,
    budget: int,
    rule_budget: int,
    entities: np.ndarray,
    best: np.ndarray,
    size: int,
) -> int:
    """Credit the ends of each row (rule, path) of `rules`, in order, until the budget is spent."""
    for row in range(len(rules)):
        if budget <= 0:
            break
        found, work = walk(slots, scratch, hidden, rules[row, 1:], head, int64(NONE), rule_budget)
        budget -= work
        for end in range(found):
            size = _credit(scratch.place, entities, best, size, int64(scratch.ends[end]), int64(rules[row, 0]))
    return size


@kernel
def apply_to_constant(
    slots: Slots,
    place: np.ndarray,
    hidden: np.ndarray,
    head: int,
    rules: np.ndarray,
    start: int,
    stop: int,
    per_body: int,
    entities: np.ndarray,
    best: np.ndarray,
    size: int,
) -> int:
    """Credit the constant of each rule whose body holds for `head`, up to the best `per_body` rules of each body.

    `rules` has the rows (body, end, constant, rule); its columns from `start` to `stop` are sorted by body and end.
    """
    offsets, relations, edges, targets, facts = slots
    bodies, ends = rules[0], rules[1]
    # The slot before the first stands for the empty body, and the edge before a slot's first for s(X,A).
    for slot in range(offsets[head] - 1, offsets[head + 1]):
        body = int64(relations[slot] if slot >= offsets[head] else NONE)
        low = _find(bodies, start, stop, body)
        if low == NONE:
            continue
        high, beyond = low, stop
        while high < beyond:
            middle = (high + beyond) >> 1
            high, beyond = (middle + 1, beyond) if bodies[middle] == body else (high, middle)
        first, last = (edges[slot], edges[slot + 1]) if body != NONE else (0, 0)
        for edge in range(first - 1, last):
            end = int64(targets[edge] if edge >= first else NONE)
            row = _find(ends, low, high, end)
            if row == NONE or end == head:
                continue
            if end != NONE and _find(hidden, int64(0), len(hidden), int64(facts[edge])) != NONE:
                continue
            limit = min(high, row + per_body)
            while row < limit and ends[row] == end:
                constant = int64(rules[2, row])
                holds = head != constant < len(place)
                if holds and end == NONE and body != NONE:
                    holds = witness(slots, hidden, head, body, constant) != NONE
                if holds:
                    answer = head if constant == ITSELF else constant
                    size = _credit(place, entities, best, size, answer, int64(rules[3, row]))
                row += 1
    return size


@kernel
def apply_from_constant(
    slots: Slots,
    holders: Holders,
    place: np.ndarray,
    hidden: np.ndarray,
    constant: int,
    rules: np.ndarray,
    budget: int,
    rule_budget: int,
    entities: np.ndarray,
    best: np.ndarray,
    size: int,
) -> int:
    """Credit each X that satisfies the body of a row (rule, body, end) of `rules`, until the budget is spent."""
    offsets, relations, edges, targets, facts = slots
    for row in range(len(rules)):
        rule, body, end = int64(rules[row, 0]), int64(rules[row, 1]), rules[row, 2]
        start = stop = work = 0
        if budget <= 0:
            break
        if end == NONE:
            start, stop = holders.offsets[body], holders.offsets[body + 1]
        elif end < len(place):
            slot = _find(relations, offsets[end], offsets[end + 1], body ^ 1)
            if slot != NONE:
                start, stop = edges[slot], edges[slot + 1]
        for item in range(start, stop):
            if end == NONE:
                entity = int64(holders.entity[item])
                holds = witness(slots, hidden, entity, body, constant) != NONE
                work += holds or witness(slots, hidden, entity, body, int64(NONE)) != NONE
            else:
                entity = int64(targets[item])
                holds = entity != end and _find(hidden, int64(0), len(hidden), int64(facts[item])) == NONE
                work += holds
            if holds and entity != constant:
                size = _credit(place, entities, best, size, entity, rule)
            if work == rule_budget:
                break
        budget -= work
    return size
