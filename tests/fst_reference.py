"""Slow, obvious twins of the automata's algorithms, and random machines to try them on."""

from collections import Counter

import numpy as np
from hypothesis import strategies as st

from markova.fst import Fst


def paths(machine, longest):
    """(input, output, weight) of every path of up to so many arcs."""
    arcs, final = list(machine.arcs()), machine.final
    front = [(machine.states[machine.start], (), (), np.exp(machine.log_start))]
    for _ in range(longest + 1):
        yield from ((x, y, weight * final[state]) for state, x, y, weight in front if state in final and weight)
        front = [
            (arc.target, x + _symbols(arc.input), y + _symbols(arc.output), weight * arc.weight)
            for state, x, y, weight in front
            for arc in arcs
            if arc.source == state
        ]


def _symbols(label):
    return () if label is None else (label,)


def weight(machine, x=None, y=None, best=False):
    """Of a pair of strings, by one dense solve over (state, symbols read, symbols written). None is any string."""
    number = {name: n for n, name in enumerate(machine.states)}
    shape = machine.n_states, len(x or ()) + 1, len(y or ()) + 1
    moves, stops, combine = np.zeros(shape * 2), np.zeros(shape), max if best else float.__add__

    def after(string, place, label):
        if string is None or label is None:
            return place
        return place + 1 if place < len(string) and string[place] == label else None

    for arc in machine.arcs():
        for i, j in np.ndindex(shape[1:]):
            cell = number[arc.source], i, j, number[arc.target], after(x, i, arc.input), after(y, j, arc.output)
            if None not in cell:
                moves[cell] = combine(float(moves[cell]), arc.weight)
    stops[:, -1, -1] = np.exp(machine.graph.stops)
    moves, sums = moves.reshape(stops.size, -1), stops.ravel()
    if best:
        for _ in range(len(sums)):
            sums = np.maximum(sums, (moves * sums).max(1))
    else:
        sums = np.linalg.solve(np.eye(len(sums)) - moves, sums)
    return sums.reshape(shape)[machine.start, 0, 0] * np.exp(machine.log_start)


def relation(machine, longest=12):
    """The weight of each pair of strings of an acyclic machine."""
    found = Counter()
    for x, y, path_weight in paths(machine, longest):
        found[x, y] += path_weight
    return dict(found)


def random_machine(seed, n_states=4, n_arcs=8, acyclic=False, acceptor=False, symbols=("a", "b", None)):
    """Each state's arcs weigh less than one in all, so every sum converges."""
    random = np.random.default_rng(seed)
    ends = [(state, state + 1) for state in range(n_states - 1)] + random.integers(n_states, size=(n_arcs, 2)).tolist()
    ends = [sorted(pair) if acyclic else pair for pair in ends if not (acyclic and pair[0] == pair[1])]
    degrees, arcs = Counter(p for p, _ in ends), []
    for p, q in ends:
        x, y = (symbols[n] for n in random.integers(len(symbols), size=2))
        arcs.append((p, q, x, x if acceptor else y, random.uniform(0.1, 0.95) / degrees[p]))
    final = {int(state): random.uniform(0.1, 2) for state in random.integers(n_states, size=2)}
    return Fst(arcs, start={0: random.uniform(0.5, 2)}, final=final)


def machines(**options):
    return st.integers(0, 2**32).map(lambda seed: random_machine(seed, **options))


strings = st.lists(st.sampled_from("ab"), max_size=3).map(tuple)
