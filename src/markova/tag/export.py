"""A bigram or trigram tagger as two transducers, whose composition gives each tagging the tagger's own weight."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from markova import fst
from markova.data.checks import brief
from markova.engine.graphs.graph import gathered, owners
from markova.errors import InputError
from markova.tag.lexicon import WORD

if TYPE_CHECKING:
    from markova.tag.markov import MarkovTagger

BOS, EOS = "BOS", "EOS"
END_WORD = "</s>"  # what the tag EOS writes, where ends are symbols
MOST_EXPORTED = 20_000_000  # arcs of one machine


def transducers(tagger: MarkovTagger, words: Iterable[str], ends: str) -> tuple[fst.Fst, fst.Fst]:
    if ends not in ("epsilon", "symbols"):
        raise InputError(f"ends: got {brief(ends)}; give 'epsilon' or 'symbols'")
    if isinstance(words, str):
        raise InputError("words: give a list of words")
    lexicon, has_symbols = tagger.lexicon, ends == "symbols"
    added_words = [word for word in dict.fromkeys([*lexicon.variants, *words]) if word not in lexicon.known]
    if has_symbols and (EOS in tagger.tags or END_WORD in added_words or tagger.knows(END_WORD)):
        raise InputError(f"ends: the tag {EOS} or the word {END_WORD} is already in use; give 'epsilon'")
    return _tag_model(tagger, has_symbols), _lexicon(tagger, added_words, has_symbols)


def _check_size(n_arcs: int, advice: str) -> None:
    if n_arcs > MOST_EXPORTED:
        raise InputError(f"the machine would have {n_arcs:,} arcs, and the limit is {MOST_EXPORTED:,}; {advice}")


def _distinct(names: list[str]) -> list[str] | None:
    return names if len(set(names)) == len(names) else None


def _tag_model(tagger: MarkovTagger, has_symbols: bool) -> fst.Fst:
    """A state is the last tag or two, each of which is one of the n tags, BOS (n) or EOS (n + 1)."""
    model, n = tagger.tag_model, len(tagger.tags)
    memory, base = len(model.weights) - 1, n + 2
    _check_size(base**memory * (n + 1), "export a bigram tagger")
    states = np.arange(base**memory)
    before, last = states // base if memory == 2 else np.full(base, n), states % base
    going = states[(before <= n) & (last <= n) & ((last < n) | (before == n))]
    tags = np.tile(np.append(np.arange(n), n + 1), len(going))
    sources, weights = np.repeat(going, n + 1), model.log_chances[model.contexts[before[going], last[going]]].ravel()
    if memory == 2:  # from tag-EOS to EOS-EOS
        ended = states[(before <= n) & (last == n + 1)]
        sources, tags, weights = (
            np.append(sources, ended),
            np.append(tags, last[ended]),
            np.append(weights, 0.0 * ended),
        )
    labels = np.where(tags < n, tags + 1, (n + 1) * has_symbols)
    symbols = [*tagger.tags, *[EOS] * has_symbols]
    return fst.trim(
        fst.from_arrays(
            *(sources, (sources * base + tags) % len(states), labels, labels, weights),
            log_finals=np.where(states == states[-1], 0.0, -np.inf),
            input_symbols=symbols,
            output_symbols=symbols,
            start=int(states[(before == n) & (last == n)][0]),
            states=_distinct(list(map("-".join, product([*tagger.tags, BOS, EOS], repeat=memory)))),
        )
    )


def _list_candidates(tagger: MarkovTagger, words: list[str]) -> tuple[np.ndarray, ...]:
    """Return the index in `words`, the tag, the weight and the row of `Emissions.after` of each candidate.

    Canonically equivalent spellings have the same candidates.
    """
    emissions, text = tagger.emissions, tagger.lexicon.text_of([words])
    codes = text.attributes[:, WORD]
    known_indices = np.flatnonzero(codes >= 0)
    offsets, entries = gathered(emissions.known.bounds, codes[known_indices])
    parts = [(known_indices[owners(offsets)], *(column[entries] for column in emissions.known[1:]))]
    if len(text.unknown):
        bounds, *columns = emissions.of_unknown(text)
        sizes = bounds[text.unknown + 1] - bounds[text.unknown]
        parts.append((text.unknown.repeat(sizes), *(column[: sizes.sum()] for column in columns)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _lexicon(tagger: MarkovTagger, added_words: list[str], has_symbols: bool) -> fst.Fst:
    """A state is the last tag, or BOS. There is only one if words do not depend on the tag before."""
    emissions, lexicon, n = tagger.emissions, tagger.lexicon, len(tagger.tags)
    words, tags, weights, rows = _list_candidates(tagger, [*lexicon.words, *added_words])
    n_states, names = (n + 1, [*tagger.tags, BOS]) if emissions.has_contexts else (1, ["word"])
    _check_size(n_states * len(words), "train without word_context")
    sources = np.repeat(np.arange(n_states), len(words))
    arcs = [sources, np.tile(tags, n_states) % n_states, np.tile(tags + 1, n_states), np.tile(words + 1, n_states)]
    arcs.append((weights + emissions.after[rows, :n_states].T).ravel())
    spelled = [*lexicon.words, *added_words, *[END_WORD] * has_symbols]
    if has_symbols:
        ends = np.broadcast_arrays(np.arange(n_states), n_states - 1, n + 1, len(spelled), 0.0)
        arcs = list(map(np.append, arcs, ends))
    tables = {"input_symbols": [*tagger.tags, *[EOS] * has_symbols], "output_symbols": spelled}
    return fst.from_arrays(*arcs, log_finals=np.zeros(n_states), start=n_states - 1, states=_distinct(names), **tables)  # type: ignore[arg-type]
