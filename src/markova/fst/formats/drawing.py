"""A machine as a diagram."""

import numpy as np

from markova.data.diagram import Diagram, Lines
from markova.fst.formats.weights import USUAL
from markova.fst.machine import FREE, Fst


def _after(log_weight: float) -> str:
    if abs(log_weight) < 1e-12:
        return ""
    return f" / {np.exp(log_weight):.4g}" if abs(log_weight) < 700 else f" / {USUAL(log_weight)}"


def diagram(machine: Fst) -> Diagram:
    """Final states have a double ring, and parallel arcs share an arrow."""
    picture, graph = Diagram(max(machine.n_arcs, machine.n_states), rankdir="LR"), machine.graph
    for state, name in enumerate(machine.states):
        is_final = graph.stops[state] > -np.inf
        label = f"{name}{_after(graph.stops[state]) if is_final else ''}"
        picture.node(state, label, shape="ellipse" if len(label) > 3 else "circle", peripheries=1 + int(is_final))
    picture.node(machine.n_states, "", shape="point")
    picture.edge(machine.n_states, machine.start, _after(machine.log_start).removeprefix(" / "))
    arrows: dict[tuple[int, int], Lines] = {}
    for number, arc in enumerate(machine.arcs()):
        tapes = [arc.input] if machine.is_acceptor else [arc.input, arc.output]
        symbols, tie = ":".join("ε" if symbol is None else str(symbol) for symbol in tapes), machine.marks[number]
        label = symbols + _after(graph.weights[number]) + ("" if tie == FREE else f" !{tie or ''}")
        arrows.setdefault((machine.sources[number], graph.targets[number]), Lines()).append(label)
    for (source, target), labels in arrows.items():
        picture.edge(source, target, labels)
    return picture
