"""Weights of features for tags, and their training by AdaGrad (Duchi, Hazan and Singer 2011).

A common feature has a weight for every tag. A rare one has weights only for the tags that it was seen with, which
keeps the model small however many tags there are.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from markova.classify.rows import check_size
from markova.engine.compiling import inline, kernel, plain_int
from markova.engine.elementary import exp
from markova.engine.graphs.graph import grouped, offsets_of
from markova.engine.vector import LANES, load, prefetch, rough_inverse_root, splat, store, sum_lanes
from markova.errors import InputError

UNIT = 1 / 1024  # finished weights are whole multiples of this, and are saved in 16 bits
AHEAD = 4
SETTLED = 0.995  # a word whose true tag is this likely teaches nothing more


class Weights(NamedTuple):
    """Scores have a column for each tag, and more of minus infinity to fill out the last vector."""

    firsts: np.ndarray  # code c of slot s is feature firsts[s] + c
    homes: np.ndarray  # for each feature its row of `common`, or -1 less its place among the rare ones
    common: np.ndarray  # (features, vectors, LANES)
    bounds: np.ndarray  # rare feature r has the weights and tags from bounds[r] to bounds[r + 1]
    tags: np.ndarray
    rare: np.ndarray
    n_tags: int

    @classmethod
    def laid_out(cls, sizes: Sequence[int], counts: np.ndarray, tags: np.ndarray, n_tags: int) -> Weights:
        """Zeros, for features with so many weights each. `tags` are those of the rare ones."""
        if not len(counts):
            raise InputError("templates: no word has a value for any of them; give others")
        is_common, width = counts == n_tags, -(-n_tags // LANES)
        check_size("sentences", int(is_common.sum()) * n_tags, "the weights", "give fewer tags or templates")
        homes = np.where(is_common, is_common.cumsum() - 1, -(~is_common).cumsum()).astype(np.int32)
        common, rare = np.zeros((is_common.sum(), width, LANES), np.float32), np.zeros(len(tags), np.float32)
        return cls(
            offsets_of(sizes), homes, common, offsets_of(counts[~is_common]), tags.astype(np.int16), rare, n_tags
        )

    @classmethod
    def zeros(cls, slots: np.ndarray, sizes: Sequence[int], truth: np.ndarray, n_tags: int) -> Weights:
        counts, tags = [np.zeros(size, np.int32) for size in sizes], []
        for codes, own in zip(slots.T, counts, strict=True):
            (offsets, order), found = grouped(codes + 1, len(own) + 1), np.empty(len(codes), np.int16)
            tags.append(found[: _list_tags(offsets[1:], truth.take(order), np.full(n_tags, -1), own, found)].copy())
        return cls.laid_out(sizes, np.concatenate(counts), np.concatenate(tags), n_tags)

    @property
    def by_tag(self) -> np.ndarray:
        """A view of the common features' weights, as (features, tags)."""
        _, vector_count, lane_count = self.common.shape  # in a pickle of release 0.2.0 it may differ from LANES
        return self.common.reshape(-1, vector_count * lane_count)[:, : self.n_tags]

    @property
    def sizes(self) -> np.ndarray:
        return np.append(np.diff(self.bounds), self.n_tags)[np.where(self.homes < 0, ~self.homes, -1)]

    def scores(self, slots: np.ndarray) -> np.ndarray:
        """The sum of each word's features' weights."""
        (n, n_slots), n_vectors = slots.shape, self.common.shape[1]
        out, lists = np.empty((n, n_vectors * LANES)), np.empty((2 * AHEAD, n_slots + 1), np.int32)
        _score(self, slots, lists, out.reshape(n, n_vectors, LANES), out)
        return out

    def shares(self, slots: np.ndarray) -> np.ndarray:
        """The scores as probabilities."""
        _softmax(scores := self.scores(slots), scores.reshape(len(scores), -1, LANES))
        return scores

    def squares(self) -> Weights:
        """Where `ascend` sums the squares of each weight's slopes. They start at 1, which damps the first steps."""
        return self._replace(common=np.ones_like(self.common), rare=np.ones_like(self.rare))

    def ascend(self, squares: Weights, slots: np.ndarray, truth: np.ndarray, shares: np.ndarray, rate: float) -> None:
        """A step up the likelihood for each word, whose tags have these probabilities. It overwrites them."""
        lists, tiles = np.empty((2, slots.shape[1] + 1), np.int32), shares.reshape(len(shares), -1, LANES)
        _ascend(self, squares, slots, lists, truth, tiles, shares, rate)

    def finished(self, factor: float = 1.0) -> Weights:
        for values in self.common, self.rare:
            values[:] = np.rint(values * (factor / UNIT)).clip(-32767, 32767) * UNIT
        return self


@kernel
def _list_tags(offsets: Any, truth: np.ndarray, seen_by: np.ndarray, counts: np.ndarray, out: np.ndarray) -> int:
    """Count each feature's tags, which are all of them if it is common, and list those of the rare features."""
    n, n_tags = 0, len(seen_by)
    for feature in range(len(counts)):
        before, n_uses = n, offsets[feature + 1] - offsets[feature]
        for use in range(offsets[feature], offsets[feature + 1]):
            out[n], n, seen_by[truth[use]] = truth[use], n + (seen_by[truth[use]] != feature), feature
        counts[feature] = n - before
        if (n_uses >= 2 and n_uses >= n_tags // 6) or n - before == n_tags:
            counts[feature], n = n_tags, before
    return n


@inline
def _sort_out(weights: Weights, slots: np.ndarray, row: int, lists: np.ndarray, own: int) -> None:
    """List a word's common features in `lists[own]` and its rare ones in the next, each with its count last.

    There is no branch that could be mispredicted.
    """
    n_common, n_rare = 0, 0
    for slot in range(slots.shape[1]):
        is_there = slots[row, slot] >= 0
        home = weights.homes[(weights.firsts[slot] + slots[row, slot]) * is_there]
        lists[own, n_common], lists[own + 1, n_rare] = home, ~home
        n_common, n_rare = n_common + (is_there & (home >= 0)), n_rare + (is_there & (home < 0))
    lists[own, -1], lists[own + 1, -1] = n_common, n_rare


@kernel
def _score(weights: Weights, slots: np.ndarray, lists: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    """The weights are far larger than the cache, so a word's are asked for some words before they are needed."""
    for ahead in range(len(slots) + AHEAD):
        row, own, n_vectors = ahead - AHEAD, ahead % AHEAD * 2, tiles.shape[1]
        if row >= 0:
            for vector in range(n_vectors):
                total = splat(0.0)
                for n in range(lists[own, -1]):
                    total += load(weights.common, lists[own, n], vector)
                store(total, tiles, row, vector)
            for n in range(lists[own + 1, -1]):
                for i in range(weights.bounds[lists[own + 1, n]], weights.bounds[lists[own + 1, n] + 1]):
                    out[row, weights.tags[i]] += weights.rare[i]
            for k in range(weights.n_tags, out.shape[1]):
                out[row, k] = -np.inf
        if ahead < len(slots):
            _sort_out(weights, slots, ahead, lists, own)
            for n in range(lists[own, -1]):
                prefetch(weights.common, lists[own, n], 0)
                prefetch(weights.common, lists[own, n], n_vectors - 1)


@kernel
def _softmax(scores: np.ndarray, tiles: np.ndarray) -> None:
    for row in range(len(scores)):
        best, total = -np.inf, splat(0.0)
        for k in range(scores.shape[1]):
            best = scores[row, k] if scores[row, k] > best else best
        for vector in range(tiles.shape[1]):
            store(exp(load(tiles, row, vector) - best), tiles, row, vector)
            total += load(tiles, row, vector)
        for vector in range(tiles.shape[1]):
            store(load(tiles, row, vector) * (1.0 / sum_lanes(total)), tiles, row, vector)


@kernel
def _ascend(
    weights: Weights, squares: Weights, slots: Any, lists: Any, truth: Any, tiles: Any, errors: Any, rate: float
) -> None:
    for row in range(len(slots)):
        if errors[row, truth[row]] > SETTLED:
            continue
        errors[row, truth[row]] -= 1.0
        _sort_out(weights, slots, row, lists, plain_int(0))
        for vector in range(tiles.shape[1]):
            error = load(tiles, row, vector)
            for n in range(lists[0, -1]):
                home = lists[0, n]
                total = load(squares.common, home, vector) + error * error
                store(total, squares.common, home, vector)
                step = rate * error * rough_inverse_root(total)
                store(load(weights.common, home, vector) - step, weights.common, home, vector)
        for n in range(lists[1, -1]):
            for i in range(weights.bounds[lists[1, n]], weights.bounds[lists[1, n] + 1]):
                slope = errors[row, weights.tags[i]]
                squares.rare[i] += slope * slope
                weights.rare[i] -= rate * slope / math.sqrt(squares.rare[i])
