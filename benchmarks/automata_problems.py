"""Simulated machines and strings for the automata's benchmark."""

import numpy as np

from markova import fst

TAGS, WORDS, SENTENCE = 44, 20_000, 24


def tagging(order, n_sentences, seed=0):
    """A tag model with every n-gram, a lexicon in which common words have more tags, and sentences of its words."""
    random, tags, words = np.random.default_rng(seed), [f"T{n}" for n in range(TAGS)], [f"w{n}" for n in range(WORDS)]
    n_states = (TAGS + 1) ** (order - 1)
    sources, labels = np.repeat(np.arange(n_states), TAGS), np.tile(np.arange(1, TAGS + 1), n_states)
    chances = np.log(random.dirichlet(np.ones(TAGS + 1), n_states))
    model = fst.from_arrays(
        sources,
        (sources * (TAGS + 1) + labels) % n_states,
        labels,
        labels,
        chances[:, 1:].ravel(),
        log_finals=chances[:, 0],
        input_symbols=tags,
        output_symbols=tags,
    )
    sizes = 1 + random.poisson(4 / np.log(np.arange(WORDS) + 3) ** 0.8)
    inputs = np.concatenate([random.choice(TAGS, size, replace=False) for size in sizes]) + 1
    outputs, home = np.repeat(np.arange(1, WORDS + 1), sizes), np.zeros(len(inputs), int)
    lexicon = fst.from_arrays(
        home,
        home,
        inputs,
        outputs,
        np.log(random.random(len(inputs)) / outputs),
        log_finals=[0],
        input_symbols=tags,
        output_symbols=words,
    )
    zipf = 1 / np.arange(1, WORDS + 1)
    lengths = 1 + random.poisson(SENTENCE - 1, n_sentences)
    text = np.array(words, object)[random.choice(WORDS, lengths.sum(), p=zipf / zipf.sum())]
    return (
        fst.trim(model),
        fst.normalise(lexicon, "conditional"),
        [list(s) for s in np.split(text, np.cumsum(lengths)[:-1])],
    )


def scattered(n_states, degree, n_symbols, seed, epsilons=0.0):
    """A transducer whose arcs go anywhere. One state in twenty is final."""
    random, size, symbols = np.random.default_rng(seed), n_states * degree, [f"s{n}" for n in range(n_symbols)]
    inputs, outputs = random.integers(1, n_symbols + 1, (2, size)) * (random.random((2, size)) >= epsilons)
    arcs = np.repeat(np.arange(n_states), degree), random.integers(n_states, size=size), inputs, outputs
    finals = np.where(np.arange(n_states) % 20 == 19, -random.random(n_states), -np.inf)
    return fst.from_arrays(
        *arcs, np.log(random.random(size) / degree), log_finals=finals, input_symbols=symbols, output_symbols=symbols
    )
