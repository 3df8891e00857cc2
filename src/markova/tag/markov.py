"""The bigram and trigram taggers, which are hidden Markov models."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from markova.data.text import table
from markova.engine.compiling import plain_int
from markova.errors import InputError
from markova.tag.content import Fields, columns_content, weights_content
from markova.tag.emissions import Candidates, Contexts, Emissions, count_contexts, has_room_for_contexts
from markova.tag.guesser import clue_sizes, learn_guesser
from markova.tag.lattice import Lattice, Pairs, best_tags
from markova.tag.lexicon import WORD, Corpus, Lexicon, Text
from markova.tag.ngrams import TagModel, Trigrams, count_trigrams
from markova.tag.tagger import BeamTagger
from markova.tag.weights import Weights

if TYPE_CHECKING:
    from markova.fst import Fst

ORDERS = {"bigram": 2, "trigram": 3}


class _Scorer(NamedTuple):
    log_chances: np.ndarray
    after: np.ndarray
    known: Candidates
    unknown: Candidates  # by row
    attributes: np.ndarray

    def offer(scorer, row: Any, state: Any, tags: Any, weights: Any) -> Any:
        word = scorer.attributes[row, WORD]
        own, word = (scorer.known, plain_int(word)) if word >= 0 else (scorer.unknown, row)
        first, n = own.bounds[word], own.bounds[word + 1] - own.bounds[word]
        for i in range(n):
            tags[i] = own.tags[first + i]
            emission = own.weights[first + i] + scorer.after[own.rows[first + i], state[1]]
            weights[i] = scorer.log_chances[state[0], tags[i]] + emission
        return n

    def end(scorer, context: Any) -> Any:
        return scorer.log_chances[context, -1]


class MarkovTagger(BeamTagger):
    def __init__(
        self,
        method: str,
        lexicon: Lexicon,
        counts: tuple[Trigrams, Contexts | None],
        guesser: Weights,
        weights: Any,
        beam: float | None,
    ) -> None:
        super().__init__(method, lexicon, beam)
        self._counts, self._guesser = counts, guesser
        self.tag_model = TagModel(counts[0], lexicon.n_tags, ORDERS[method], weights)
        self.emissions = Emissions(lexicon, guesser, counts[1])
        self._pairs = Pairs(self.tag_model.contexts, len(self.tag_model.log_chances))

    @classmethod
    def learn(
        cls, method: str, corpus: Corpus, *, weights: Any = None, beam: float | None = 200, word_context: bool = True
    ) -> Self:
        lexicon = corpus.lexicon
        contexts = count_contexts(corpus) if word_context and has_room_for_contexts(lexicon) else None
        return cls(method, lexicon, (count_trigrams(corpus), contexts), learn_guesser(lexicon), weights, beam)

    def transducers(
        self, words: Iterable[str] = (), ends: Literal["epsilon", "symbols"] = "epsilon"
    ) -> tuple[Fst, Fst]:
        """The tag model, and the lexicon from tags to the known words and to these."""
        from markova.tag.export import transducers

        return transducers(self, words, ends)

    def _scorer(self, text: Text) -> _Scorer:
        known = self.emissions.known
        unknown = self.emissions.of_unknown(text) if len(text.unknown) else known
        return _Scorer(self.tag_model.log_chances, self.emissions.after, known, unknown, text.attributes)

    def best(self, text: Text) -> np.ndarray:
        return best_tags(self._scorer(text), self._pairs, text.offsets, self._width)

    def best_with_shares(self, text: Text) -> tuple[np.ndarray, np.ndarray]:
        task = self._scorer(text), self._pairs, text.offsets
        tags = best_tags(*task, self._width)
        return tags, Lattice(*task, 2 * self._width).shares(tags)

    def ranked(self, text: Text, k: int) -> tuple[np.ndarray, np.ndarray]:
        return Lattice(self._scorer(text), self._pairs, text.offsets, np.inf).ranked(k)

    def lines(self) -> Iterator[str]:
        orders, weights = ["unigram", "bigram", "trigram"], [f"{weight:.4f}" for weight in self.tag_model.weights]
        yield from table([("order", orders[: len(weights)]), ("weight", weights)]).split("\n")

    def content(self) -> dict[str, Any]:
        (trigrams, contexts), weights = self._counts, self.tag_model.weights.tolist()
        fields = {"weights": weights, "beam": self.beam, "trigrams": columns_content(trigrams)}
        return fields | {"contexts": contexts and columns_content(contexts), "guesser": weights_content(self._guesser)}

    @classmethod
    def restore(cls, method: str, lexicon: Lexicon, content: Fields) -> Self:
        edge, contexts = lexicon.n_tags + 1, None
        trigrams = content.columns("trigrams", Trigrams, edge, edge, edge)
        if content.value("contexts", dict | None) is not None:
            if not has_room_for_contexts(lexicon):
                raise InputError("contexts: there are too many tags for them")
            contexts = content.columns("contexts", Contexts, len(lexicon.uses.counts), edge)
        guesser = content.weights("guesser", clue_sizes(lexicon), lexicon.n_tags)
        return cls(
            method,
            lexicon,
            (trigrams, contexts),
            guesser,
            content.value("weights", list[float]),
            content.value("beam", float | None),
        )
