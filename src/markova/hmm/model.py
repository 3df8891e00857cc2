"""The hidden Markov model."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from markova.chain.probabilities import checked_chain, checked_matrix
from markova.data import checks
from markova.data.checks import Immutable, Names
from markova.data.files import PathLike
from markova.data.observations import Observations, is_spread, observe
from markova.data.symbols import collect_symbols, find_text_columns, names_array
from markova.engine import inference
from markova.engine.blas import single_threaded_blas
from markova.engine.driven import Driven
from markova.engine.sampling import generator, walk
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.errors import InputError, RowError
from markova.hmm import covariates as inputs
from markova.hmm.analysis.methods import Analyses
from markova.hmm.covariates import Effects
from markova.hmm.display import Displayed
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.fit_conditions import FitConditions
from markova.hmm.results import Path, Sample
from markova.hmm.simulation import simulate
from markova.hmm.starting import stationary_law
from markova.hmm.state_columns import match_state_columns
from markova.hmm.stream import Stream
from markova.pickling import Picklable

if TYPE_CHECKING:
    from markova.chain.model import MarkovChain

__all__ = ["HMM", "Path", "Sample"]


class HMM(Immutable, Picklable, Analyses, Displayed):
    """A hidden Markov model. The first state is drawn from `start` and emits the first observation.

    Parameters are arrays, or mappings by state name in which a probability that is left out is zero.

    Args:
        start: (K,) the chance of each first state, or "stationary" for the long-run law of the transitions.
        transitions: (K, K) the chance of moving from a row's state to a column's. It may be a SciPy sparse array.
        emissions: a family such as `Gaussian(means, covariances)`. A plain table is taken as `Categorical`.
        states: the states' names; by default the keys of `transitions`, or 0, 1, ...
        end: (K,) the chance that a sequence ends after each state. It is part of that state's row of transitions.
        columns: the columns to read when the observations are a table.
        by: the column that tells sequences apart, in a table that has it.
        effects: how covariates move the transitions, which then hold at the covariates' centres.
        fit_conditions: what `fit` records of fixed parameters, labels and weights, for `uncertainty`.

    In each method, `x` is an array, a list, a string or a data frame, in which NaN and None are missing values.
    Many sequences lie end to end in `x` and are told apart by their `lengths`, or `by` a column of the frame.
    To score, decode, filter or smooth, `x` may be a `Dataset` too, and `executor` says where the work runs.
    The model's `covariates` are columns of that frame, or else are given as an array, a frame or a mapping by name.
    """

    _pickle_kind = "hmm"

    start: np.ndarray
    transitions: Any
    end: np.ndarray | None
    emissions: Emissions
    states: Names
    columns: tuple[str, ...] | None
    by: str | None
    effects: Effects | None = None
    is_stationary: bool = False
    fit_conditions: FitConditions | None = None

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Emissions | Mapping | Sequence | np.ndarray,
        states: Sequence[Hashable] | None = None,
        *,
        end: Any = None,
        columns: Sequence[str] | None = None,
        by: str | None = None,
        effects: Effects | None = None,
        fit_conditions: FitConditions | None = None,
    ) -> None:
        family = emissions if isinstance(emissions, Emissions) else Categorical(emissions)
        named = states if states is not None else checks.keys_of(transitions) or family.states or checks.keys_of(start)
        names = checks.distinct_names("states", range(family.n_states) if named is None else named)
        if isinstance(start, str) and start == "stationary":
            if effects is not None:
                raise InputError("start: transitions with covariates have no one stationary law; give probabilities")
            start, vars(self)["is_stationary"] = stationary_law(checked_matrix(transitions, names), end), True
        start, transitions, end = checked_chain(start, transitions, end, names)
        if effects is not None:
            if not isinstance(effects, Effects):
                raise InputError(f"effects: got {checks.brief(effects)}; give a markova.Effects")
            effects.check_against(transitions, end, names)
            vars(self)["effects"] = effects
        family = family.ordered_as(names)
        if family.n_states != len(names):
            raise InputError(f"emissions: they have {family.n_states} states, but the model has {len(names)}")
        family.check_whole()
        if columns is not None:
            columns = tuple(map(str, checks.distinct_names("columns", columns, family.n_columns)))
        vars(self).update(
            start=start, transitions=transitions, end=end, emissions=family, states=names, columns=columns, by=by
        )
        vars(self)["fit_conditions"] = fit_conditions

    @property
    def n_states(self) -> int:
        return len(self.states)

    @cached_property
    def n_parameters(self) -> int:
        """As many as a fit of this shape would estimate, zeros included."""
        moves = self.n_states * (self.n_states - (self.end is None))
        moves *= 1 + (len(self.effects.covariates) if self.effects else 0)
        return (0 if self.is_stationary else self.n_states - 1) + moves + self.emissions.count_parameters({})

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        """Those of the transitions, then any others of the means."""
        return inputs.names_of(self.emissions, self.effects)

    def with_emissions(self, emissions: Emissions) -> HMM:
        """A model with the same states and moves, and other emissions."""
        start = "stationary" if self.is_stationary else self.start
        options: dict[str, Any] = {"end": self.end, "columns": self.columns, "by": self.by, "effects": self.effects}
        return HMM(start, self.transitions, emissions, self.states, **options)

    def transitions_at(self, covariates: Any) -> np.ndarray:
        """(n, K, K) the chances of the moves into rows that have these covariates."""
        if self.effects is None:
            raise InputError("covariates: the model's transitions depend on none; they are in `transitions`")
        return self.effects.applied(self.transitions, covariates)

    def check_plain(self, purpose: str, *, in_emissions: bool = True) -> None:
        """Refuse a `purpose` that has no place for covariates or lags."""
        emissions = self.emissions
        if self.effects or (in_emissions and (emissions.covariates or emissions.lags)):
            part = "transitions" if self.effects else "means"
            causes = checks.listing((self.effects or emissions).covariates) or "earlier rows"
            raise InputError(f"model: its {part} depend on {causes}, which {purpose} cannot follow")

    @cached_property
    def chain(self) -> Transitions:
        """The start, transition and end probabilities in the engine's form."""
        if self.effects:
            return Driven(self.start, self.transitions, self.effects.slopes)
        return Transitions(self.start, self.transitions, self.end)

    @cached_property
    def markov_chain(self) -> MarkovChain:
        """The hidden states alone. With end probabilities, there is one more state, "end", which is never left."""
        from markova.chain.building import with_end

        self.check_plain("a Markov chain", in_emissions=False)
        return with_end(self.start, self.transitions, self.end, self.states)

    def log_likelihood(
        self, x: Any, lengths: Any = None, *, by: str | None = None, covariates: Any = None, executor: Any = None
    ) -> float:
        """log P(x), summed over the sequences. It is minus infinity if one of them is impossible."""
        return self.ask(inference.log_likelihood, self._rows(x, lengths, by, executor), covariates)

    def sequence_log_likelihoods(
        self, x: Any, lengths: Any = None, *, by: str | None = None, covariates: Any = None, executor: Any = None
    ) -> np.ndarray:
        """log P(sequence) for each sequence, in the order in which they first appear."""
        return self.ask(inference.sequence_log_likelihoods, self._rows(x, lengths, by, executor), covariates)

    @overload
    def decode(
        self,
        x: Any,
        lengths: Any = None,
        *,
        by: str | None = None,
        covariates: Any = None,
        executor: Any = None,
        method: str = "viterbi",
        beam: float | None = None,
    ) -> Path: ...

    @overload
    def decode(
        self,
        x: Any,
        lengths: Any = None,
        *,
        by: str | None = None,
        covariates: Any = None,
        executor: Any = None,
        k: int,
        beam: float | None = None,
    ) -> list[Path]: ...

    def decode(
        self,
        x: Any,
        lengths: Any = None,
        *,
        by: str | None = None,
        covariates: Any = None,
        executor: Any = None,
        method: str = "viterbi",
        k: int | None = None,
        beam: float | None = None,
    ) -> Path | list[Path]:
        """The likeliest path or, with `method="posterior"`, each row's likeliest state, which may not make a path.

        Of equally likely paths, the one whose last state comes first in `states` wins, then the state before it, and
        so on back to the start. With `k` or `beam` the order of equals is not fixed.

        Args:
            k: return a list of the k likeliest paths through all the rows, best first.
            beam: at each row, drop the states that are this many times less likely than the best.
        """
        if method not in ("viterbi", "posterior"):
            raise InputError(f"method: got {method!r}; give 'viterbi' or 'posterior'")
        observed = self._rows(x, lengths, by, executor)
        if k is None and beam is None:
            infer = inference.viterbi if method == "viterbi" else inference.likeliest_states
            return self._path(observed, *self.ask(infer, observed, covariates))
        if method != "viterbi":
            raise InputError("k and beam rank whole paths, so they need the method 'viterbi'")
        from markova.engine.graphs.layers import ranked_paths

        self.check_plain("k and beam", in_emissions=False)
        count = 1 if k is None else checks.whole_number("k", k, 1)
        width = np.inf if beam is None else checks.log_ratio("beam", beam)
        paths = [self._path(observed, *found) for found in self.ask(ranked_paths, observed, covariates, count, width)]
        return paths[0] if k is None else paths

    def _path(self, observed: Observations, log_prob: float, indices: np.ndarray) -> Path:
        indices = observed.in_source_order(indices)
        return Path(self._named(indices), indices, log_prob)

    def filter(
        self, x: Any, lengths: Any = None, *, by: str | None = None, covariates: Any = None, executor: Any = None
    ) -> np.ndarray:
        """(T, K) P(state at t | the sequence's rows up to and including t). It never looks ahead."""
        observed = self._rows(x, lengths, by, executor)
        return observed.in_source_order(self.ask(inference.filtered, observed, covariates))

    def smooth(
        self, x: Any, lengths: Any = None, *, by: str | None = None, covariates: Any = None, executor: Any = None
    ) -> np.ndarray:
        """(T, K) P(state at t | the whole sequence)."""
        return self.score_and_smooth(x, lengths, by=by, covariates=covariates, executor=executor)[1]

    def score_and_smooth(
        self, x: Any, lengths: Any = None, *, by: str | None = None, covariates: Any = None, executor: Any = None
    ) -> tuple[float, np.ndarray]:
        """`log_likelihood` and `smooth` for the price of the second."""
        observed = self._rows(x, lengths, by, executor)
        score, beliefs = self.ask(inference.smoothed, observed, covariates)
        return score, observed.in_source_order(beliefs)

    def stream(self) -> Stream:
        """A filter that takes one observation at a time."""
        self.check_plain("a stream")
        columns = self.columns
        if columns is None and self.emissions.has_state_columns and self._names is not None:
            columns = tuple(map(str, self.states))
        return Stream(self.chain, self.emissions, columns)

    def sample_paths(
        self,
        x: Any,
        lengths: Any = None,
        *,
        by: str | None = None,
        covariates: Any = None,
        n: int = 1,
        seed: Any = None,
    ) -> np.ndarray:
        """(n, T) states: `n` paths drawn from P(path | x)."""
        observed = self.observe(x, lengths, by)
        keys = generator(seed).integers(2**63, size=checks.whole_number("n", n, 1)).tolist()
        return self._named(observed.in_source_order(self.ask(inference.sampled_paths, observed, covariates, keys).T).T)

    @single_threaded_blas
    def sample(self, n: int, seed: Any = None, *, covariates: Any = None) -> Sample:
        """A sequence of `n` rows or, with end probabilities, whole sequences until there are at least `n` rows."""
        random, n, emissions = generator(seed), checks.whole_number("n", n, 1), self.emissions
        values = inputs.read(self.covariates, covariates, n)
        if values or emissions.lags:
            if self.end is not None:
                self.check_plain("sampling with end probabilities")
            blank = Rows(np.full((n, emissions.n_columns or 1), np.nan), np.array([0, n]))
            rows = inputs.with_covariates(blank, emissions, self.effects, values, is_blank=True)
            drawn, indices = simulate(self.chain, emissions, rows, random)
            return Sample(drawn, self._named(indices), np.array([n]))
        indices, lengths = walk(self.chain, n, random)
        return Sample(self.emissions.sample(indices, random), self._named(indices), lengths)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, whole or not at all."""
        from markova.hmm.storage import save

        save(self, path)

    def write(
        self, x: Any, path: PathLike, answer: str = "decode", *, by: str | None = None, executor: Any = None
    ) -> None:
        """Write the rows of a `Dataset` with their states or, for "filter" or "smooth", each state's probability.

        The file is CSV, TSV or Parquet, and only a few chunks are ever in memory.
        """
        from markova.hmm.appending import write_answers

        write_answers(self, self._rows(x, None, by, executor), answer, path)

    def _rows(self, x: Any, lengths: Any, by: str | None, executor: Any) -> Any:
        """The observations, or what answers for them if they are in parts."""
        if not is_spread(x, executor):
            return self.observe(x, lengths, by)
        from markova.hmm.spread import spread_of

        self.check_plain("data in parts")
        symbols = collect_symbols(self.emissions.alphabets, self.columns)
        return spread_of(x, executor, lengths, lambda given: self.observe(given, lengths, by), symbols)

    def observe(self, x: Any, lengths: Any = None, by: str | None = None) -> Observations:
        """The model's columns of `x`, split into sequences."""
        columns = self.columns or (self.columns_among(x.columns) if hasattr(x, "columns") else None)
        observed = observe(x, lengths, by, columns, usual_by=self.by, text_columns=self.text_columns)
        return inputs.set_aside(observed, self.covariates) if columns is None and observed.series else observed

    @cached_property
    def text_columns(self) -> list[int]:
        """The indices of the columns to read as symbols, even if their text spells numbers."""
        return find_text_columns(self.emissions.alphabets)

    def columns_among(self, names: Collection[Any]) -> tuple[str, ...] | None:
        """The model's columns. A column for each state goes by the states' names, if a table has those."""
        if self.columns is None and self.emissions.has_state_columns:
            return match_state_columns(self.states, names)
        return self.columns

    @single_threaded_blas
    def ask[Answer](self, question: Callable[..., Answer], observed: Any, covariates: Any, *details: Any) -> Answer:
        """Put a question of the engine, with any fault in a row named as the source names it."""
        try:
            if not isinstance(observed, Observations):
                return observed.ask(question, self.chain, self.emissions)
            rows = inputs.observed_rows(observed, self.emissions, self.effects, covariates)
            return question(self.chain, self.emissions, rows, *details)
        except RowError as error:
            raise observed.located(error) from None

    @cached_property
    def _names(self) -> np.ndarray | None:
        return None if self.states == tuple(range(self.n_states)) else names_array(self.states)

    def _named(self, indices: np.ndarray) -> np.ndarray:
        return indices if self._names is None else self._names[indices]

    def _serialize(self) -> dict[str, Any]:
        content = {name: getattr(self, name) for name in ("transitions", "emissions", "states", "end", "columns", "by")}
        content["start"] = "stationary" if self.is_stationary else self.start
        content["effects"] = self.effects and dict(vars(self.effects))
        content["fit_conditions"] = self.fit_conditions and self.fit_conditions._asdict()
        return content

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> HMM:
        effects = content["effects"] and Effects(**content["effects"])
        fit_conditions = content["fit_conditions"] and FitConditions(**content["fit_conditions"])
        arguments: dict[str, Any] = content | {"effects": effects, "fit_conditions": fit_conditions}
        return cls(**arguments)

    def __repr__(self) -> str:
        effects = f", effects={self.effects!r}" if self.effects else ""
        return f"HMM(states={checks.brief(self.states)}, emissions={self.emissions!r}{effects})"
