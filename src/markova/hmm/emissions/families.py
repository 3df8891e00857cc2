"""The families by name, and the choice of one for given data."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from markova.data.checks import brief, listing, whole_number
from markova.data.columns import Column, Symbols
from markova.data.observations import Data, columns_of
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.bernoulli import Bernoulli, count_binary_values
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.emissions.class_probabilities import ClassProbabilities
from markova.hmm.emissions.custom import DEFINED
from markova.hmm.emissions.gamma import Gamma
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.independent import Independent
from markova.hmm.emissions.log_normal import LogNormal
from markova.hmm.emissions.mixture import Mixture
from markova.hmm.emissions.multinomial import Multinomial
from markova.hmm.emissions.negative_binomial import NegativeBinomial
from markova.hmm.emissions.poisson import Poisson
from markova.hmm.emissions.precomputed import Precomputed
from markova.hmm.emissions.regression import Regression
from markova.hmm.emissions.student_t import StudentT
from markova.hmm.emissions.von_mises import VonMises
from markova.hmm.emissions.zero_inflated import ZeroInflated

# A user's family may bear any other name, and its saved models must keep their meaning.
_RESERVED: tuple[type[Emissions], ...] = Categorical, Gaussian, Poisson, Multinomial, Precomputed, Mixture, Independent
BUILT_IN: tuple[type[Emissions], ...] = (
    *_RESERVED,
    *(Bernoulli, NegativeBinomial, Gamma, LogNormal, StudentT, VonMises, ZeroInflated, Regression, ClassProbabilities),
)
MAX_COMPONENTS = 1024

type GaussianDemand = Literal["none", "some", "all"]
"""How many numeric columns the other arguments of a fit need to be Gaussian, even if they hold only 0 and 1."""


def family_named(name: Any) -> type[Emissions]:
    """A family from its name, in any case and with or without hyphens, or from its class."""
    if isinstance(name, type) and issubclass(name, Emissions):
        return name
    families = {family.family: family for family in BUILT_IN} | DEFINED | {f.family: f for f in _RESERVED}
    found = isinstance(name, str) and (families.get(name.lower()) or _LOOSELY.get(_bare(name)))
    if not found:
        known = listing(sorted(families), 30)
        raise InputError(f"family: got {brief(name)}; give one of {known}, or first define a markova.Family so named")
    return found


def _bare(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


_LOOSELY = {_bare(family.family): family for family in BUILT_IN}


def has_state_columns(family: Any) -> bool:
    """Return whether this `family` argument reads a column for each state."""
    if isinstance(family, str):
        family = _LOOSELY.get(_bare(family))
    return getattr(family, "has_state_columns", False)


def _choose_defaults(columns: Sequence[Column], choices: Sequence[Any], gaussian_demand: GaussianDemand) -> list[Any]:
    """Replace each None in `choices` by the column's default family."""
    open_indices = [index for index, choice in enumerate(choices) if choice is None]
    value_counts = {index: count_binary_values(columns[index]) for index in open_indices}
    numeric_indices = {index for index in open_indices if not isinstance(columns[index], Symbols)}
    binary_indices = {index for index, count in value_counts.items() if count}
    if 2 not in value_counts.values():  # then a column of only 0 or only 1 is a constant like any other
        binary_indices.clear()
    if gaussian_demand == "all" or (gaussian_demand == "some" and numeric_indices <= binary_indices):
        binary_indices -= numeric_indices
    defaults: dict[int, type[Emissions]] = dict.fromkeys(open_indices, Categorical)
    defaults |= dict.fromkeys(numeric_indices, Gaussian)
    defaults |= dict.fromkeys(binary_indices, Bernoulli)
    return [defaults.get(index, choice) for index, choice in enumerate(choices)]


def _kind(choice: Any) -> tuple[type[Emissions], bool]:
    """A column's family, and whether it has extra zeros."""
    inflated = isinstance(choice, str) and re.fullmatch(r"(?i)zero[-_ ]?inflated[-_ ]?(.+)", choice)
    return (family_named(inflated[1]), True) if inflated else (family_named(choice), False)


def blank_for(
    data: Data,
    names: Sequence[str],
    family: Any,
    covariance: str | None,
    mixtures: int,
    gaussian_demand: GaussianDemand = "none",
) -> Emissions:
    """One state of the right shape. Columns of one family are modelled together, but for symbols and extra zeros."""
    if isinstance(family, Emissions):
        if covariance is not None or mixtures != 1:
            raise InputError("family: emissions settle covariance and mixtures; leave those out")
        return family
    if whole_number("mixtures", mixtures, 1) > MAX_COMPONENTS:
        raise InputError(f"mixtures: expected at most {MAX_COMPONENTS:,} components, got {mixtures:,}")
    columns, groups = columns_of(data), dict[tuple[type[Emissions], bool, int], list[int]]()
    for d, choice in enumerate(_choose_defaults(columns, _choices(family, names, len(columns)), gaussian_demand)):
        kind, is_inflated = _kind(choice)
        groups.setdefault((kind, is_inflated, d if kind is Categorical or is_inflated else -1), []).append(d)
    if covariance is not None and (Gaussian, False, -1) not in groups:
        raise InputError("covariance: applies to the Gaussian family alone; leave it out")
    parts: list[Emissions] = []
    for (kind, is_inflated, _), group in groups.items():
        own = data if len(groups) == 1 else [columns[d] for d in group]
        try:
            if is_inflated:
                parts.append(ZeroInflated.around(kind, own))
            else:
                parts.append(Gaussian.blank(own, covariance) if kind is Gaussian else kind.blank(own))
        except RowError as error:
            place = group[int(error.column or 0)] if len(columns) > 1 else None
            raise RowError(error.row, error.problem, column=place) from None
    blank = parts[0] if len(parts) == 1 else Independent(parts, list(groups.values()))
    return blank if mixtures == 1 else Mixture.of(blank, mixtures)


def _choices(family: Any, names: Sequence[str], width: int) -> Sequence[Any]:
    """What the user asked for in each column, or None."""
    if isinstance(family, Mapping):
        wanted = {str(name).strip().casefold(): kind for name, kind in family.items()}
        keys = [name.strip().casefold() for name in names or map(str, range(width))]
        if unknown := wanted.keys() - set(keys):
            raise InputError(f"family: there is no column {listing(sorted(unknown))} among {listing(names or keys)}")
        return [wanted.get(key) for key in keys]
    if isinstance(family, list | tuple):
        if len(family) != width:
            raise InputError(f"family: got {len(family)} families for {width} columns; give one for each")
        return family
    return [family] * width
