"""Carmel's corpora, and its rules for when EM stops and which weights it keeps."""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from markova.cli.carmel.flags import Flags
from markova.cli.carmel.operations import grouping, uses_in_composition
from markova.cli.carmel.printing import perplexities
from markova.cli.terminal import note
from markova.engine.sampling import generator
from markova.engine.transitions import logarithm
from markova.errors import InputError
from markova.fst.expectation import Corpus
from markova.fst.formats.weights import PLAIN
from markova.fst.machine import LOCKED, Fst
from markova.fst.normalisation import Rivals

Weights = list[np.ndarray]


class Examples(NamedTuple):
    inputs: list[Any]
    outputs: list[Any]
    counts: list[float]


def examples_of(lines: Sequence[Sequence[Any]], has_counts: bool) -> Examples:
    """Pairs of lines, before each of which a line that is a number alone may give a count."""
    examples, at = Examples([], [], []), 0
    while at < len(lines):
        first, times = lines[at], 1.0
        if has_counts and len(first) == 1 and PLAIN.fullmatch(first[0] or ""):
            if not 0 <= (times := float(first[0])) < math.inf:
                raise InputError(f"the corpus, line {at + 1}: got the count {first[0]}; give a number from 0 up")
            at += 1
        if at + 1 < len(lines):
            for column, value in zip(examples, (lines[at], lines[at + 1], times), strict=True):
                column.append(value)
        elif any(lines[at:]):
            note(f"The last line of the corpus, {at + 1}, has no output line, and is left out.")
        at += 2
    return examples


class Trainer:
    def __init__(self, machines: list[Fst], examples: Examples, flags: Flags) -> None:
        self._machines, self._flags, self._is_cascade = machines, flags, len(machines) > 1
        self._corpus = Corpus(machines, *examples)
        self._lengths = np.array([list(map(len, strings)) for strings in examples[:2]])
        usual = "N" if flags.has("u") else grouping(flags)[0].upper()
        hows: Any = [
            {"J": "joint", "C": "conditional"}.get(letter) for letter in flags.each("normby", len(machines), usual)
        ]
        self._rivals = [how and Rivals(machine, how) for machine, how in zip(machines, hows, strict=True)]
        self._priors = flags.each("priors", len(machines), 0.0)
        self._first = self._normalised([machine.graph.weights for machine in machines])
        uses = uses_in_composition(machines) if flags.has("f") else [0] * len(machines)
        starts = [np.exp(weights) if flags.has("U") else 0.0 for weights in self._first]
        self._added = [flags.get("f", 0) * used + start for used, start in zip(uses, starts, strict=True)]
        self._has_warned = False

    def trained(self) -> list[Fst]:
        limit, weights = self._flags.get("M", 500), self._first
        if limit == 0:
            parts = zip(self._machines, weights, self._expect(1, weights)[1], strict=True)
            weights = [np.where(machine.marks == LOCKED, own, logarithm(used)) for machine, own, used in parts]
        elif limit == 1:
            weights = self._updated(self._expect(1, weights)[1])
        elif limit > 1:
            random = generator(abs(self._flags.get("R")) if self._flags.has("R") else None)
            runs = [self._climb(weights, limit)]
            for _ in range(self._flags.get("!", 0)):
                noise = [np.where(own > -np.inf, logarithm(random.random(len(own))), own) for own in self._first]
                runs = [min(*runs, self._climb(self._normalised(noise), limit), key=lambda run: run[0])]
            note("Setting weights to model with lowest per-example-perplexity")
            weights = runs[0][1]
        return [machine.reweighted(own) for machine, own in zip(self._machines, weights, strict=True)]

    def _climb(self, weights: Weights, limit: int) -> tuple[float, Weights]:
        """The least entropy that was measured, and its weights. The last update is never measured."""
        best, last = (math.inf, weights), math.inf
        for iteration in count(1):
            entropy, uses = self._expect(iteration, weights)
            if entropy < best[0] and (iteration > 1 or not self._is_cascade):
                best = entropy, weights
            gain = (entropy - last) / abs(entropy) if abs(entropy) > 1e-15 else 0.0
            if iteration > 1 and math.exp(min(gain, 1.0)) >= self._flags.get("X", 0.999):
                note(f"Converged - the per-example perplexity stood still after {iteration} iterations.")
                break
            old, weights, last = weights, self._updated(uses), entropy
            change = math.inf if self._is_cascade else abs(np.exp(weights[0]) - np.exp(old[0])).max(initial=0)
            if change <= self._flags.get("e", 1e-4):
                note(f"Converged - the weights stood still after {iteration} iterations.")
                break
            if iteration == limit:
                note(f"Maximum number of iterations ({limit}) reached.")
                break
        return best

    def _expect(self, iteration: int, weights: Weights) -> tuple[float, Weights]:
        scores, uses = self._corpus.expect(weights)
        known, counts = scores > -np.inf, self._corpus.counts
        if not self._has_warned:
            note(*(f"No derivation for example {row + 1}, which is left out." for row in np.flatnonzero(~known)))
            self._has_warned = True
        sizes = {"symbol": int(self._lengths[:, known].sum(1).max()), "example": int(known.sum())}
        note(f"i={iteration} (rate=1): {perplexities(scores[known].sum(), **sizes)}")
        return -float(scores[known] @ counts[known] / counts[known].sum()), uses

    def _updated(self, uses: Weights) -> Weights:
        return self._normalised([logarithm(used + added) for used, added in zip(uses, self._added, strict=True)])

    def _normalised(self, values: Weights) -> Weights:
        return [
            rivals.share_out(np.logaddexp(own, math.log(prior)) if prior else own) if rivals else machine.graph.weights
            for machine, rivals, own, prior in zip(self._machines, self._rivals, values, self._priors, strict=True)
        ]
