"""hmmlearn's private hooks that the compiled engine cannot call. A class that overrides one is rejected on use."""

from functools import lru_cache
from itertools import repeat
from typing import Any, NoReturn

from markova.errors import InputError

INFERENCE_HOOKS = (
    "_compute_likelihood",
    "_compute_log_likelihood",
    "_compute_log_weighted_gaussian_densities",
    "_compute_posteriors_log",
    "_compute_posteriors_scaling",
    "_check_sum_1",
    "_decode_map",
    "_decode_viterbi",
    "_score",
    "_score_log",
    "_score_scaling",
)
TRAINING_HOOKS = (
    "_accumulate_sufficient_statistics",
    "_accumulate_sufficient_statistics_log",
    "_accumulate_sufficient_statistics_scaling",
    "_check_and_set_n_features",
    "_compute_lower_bound",
    "_compute_subnorm_likelihood",
    "_compute_subnorm_log_likelihood",
    "_do_estep",
    "_do_mstep",
    "_estep_begin",
    "_fit_log",
    "_fit_scaling",
    "_fix_priors_shape",
    "_init_covar_priors",
    "_initialize_sufficient_statistics",
    "_needs_init",
    "_needs_sufficient_statistics_for_covars",
    "_needs_sufficient_statistics_for_mean",
)
ADVICE = (
    "for custom emissions or updates, subclass markova.Family and pass it to markova.fit; "
    "to constrain parameters, use markova.fit(init=..., fixed=...)"
)


def is_overridden(instance: object, name: str) -> bool:
    """Return whether user code defines the method `name`, on a subclass or on the instance."""
    return name in vars(instance) or not _is_markova_method(getattr(type(instance), name))


def _is_markova_method(method: object) -> bool:
    """`functools.wraps` copies `__module__`, so the function's globals decide."""
    return getattr(method, "__globals__", {}).get("__name__", "").startswith("markova.hmm.")


@lru_cache(maxsize=64)
def _are_markova_methods(methods: tuple[object, ...]) -> bool:
    return all(map(_is_markova_method, methods))


def reject_overridden_hooks(estimator: object, names: tuple[str, ...]) -> None:
    methods = tuple(map(getattr, repeat(type(estimator)), names))
    if not (vars(estimator).keys().isdisjoint(names) and _are_markova_methods(methods)):
        overridden = [name for name in names if is_overridden(estimator, name)]
        raise InputError(
            f"{type(estimator).__name__} overrides {', '.join(overridden)}, which Markova does not call; {ADVICE}"
        )


def add_hook_stubs[Class: type](cls: Class) -> Class:
    """Give each hook that `cls` lacks a method whose error names the cause, in place of an `AttributeError`."""

    def create_stub(name: str) -> Any:
        def reject_call(self: object, *args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(f"{name} is private to hmmlearn, and Markova does not implement it; {ADVICE}")

        return reject_call

    for name in (*INFERENCE_HOOKS, *TRAINING_HOOKS):
        if not hasattr(cls, name):
            setattr(cls, name, create_stub(name))
    return cls
