"""The unknown-word model: a logistic regression from a rare word's affixes, case and digits to its tag."""

import numpy as np

from markova.tag.lexicon import ATTRIBUTES, Lexicon
from markova.tag.weights import Weights

RARE = 10  # words that were seen at most so often stand in for those that were not seen
CLUES = np.flatnonzero([name not in ("word", "lower", "usual", "tags") for name in ATTRIBUTES])
EPOCHS, RATE, BATCH = 4, 0.3, 256


def rare_uses(lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """For each rare word and each of its tags: the attributes that the word would have if unknown, and the tag."""
    words, tags, counts = lexicon.uses
    totals = np.bincount(words, counts)
    is_rare = totals[words] <= max(RARE, totals.min())
    return lexicon.as_if_unknown()[words[is_rare]], tags[is_rare].astype(np.int32)


def clue_sizes(lexicon: Lexicon) -> list[int]:
    return [lexicon.sizes[clue] for clue in CLUES]


def learn_guesser(lexicon: Lexicon) -> Weights:
    attributes, truth = rare_uses(lexicon)
    slots, random = attributes.take(CLUES, 1), np.random.default_rng(0)
    weights = Weights.zeros(slots, clue_sizes(lexicon), truth, lexicon.n_tags)
    squares, n_batches = weights.squares(), max(len(truth) // BATCH, min(len(truth), 16))
    for epoch in range(EPOCHS):
        for rows in np.array_split(random.permutation(len(truth)), n_batches):
            own, rate = slots.take(rows, 0), RATE * (1 - epoch / EPOCHS)
            weights.ascend(squares, own, truth[rows], weights.shares(own), rate)
    return weights.finished()


def guesses(guesser: Weights, attributes: np.ndarray) -> np.ndarray:
    """P(tag | spelling) for each word, with columns of zeros after the last tag."""
    return guesser.shares(attributes.take(CLUES, 1))
