"""Pickling a model as its versioned saved form, which depends neither on internal names nor on the vector width.

Users' pickles name `markova.pickling.restore_model` and the keys of MODEL_CLASSES. Never rename or remove those.
"""

from annotationlib import Format, get_annotations
from functools import cache
from pkgutil import resolve_name
from typing import Any, Self

from markova.errors import InputError

FORMAT_VERSION = 1
MODEL_CLASSES = {
    "arc-hmm": "markova.fst.arc_hmm:ArcHMM",
    "bayes-estimator": "markova.classify.estimators:NaiveBayes",
    "chain": "markova.chain.model:MarkovChain",
    "classifier": "markova.classify.classifier:Classifier",
    "emissions": "markova.hmm.emissions.base:Emissions",
    "fst": "markova.fst.machine:Fst",
    "hmm": "markova.hmm.model:HMM",
    "kernel": "markova.classify.kernels:Kernel",
    "list-estimator": "markova.classify.estimators:DecisionList",
    "stream": "markova.hmm.stream:Stream",
    "svm-estimator": "markova.classify.estimators:SVM",
    "svm-model": "markova.classify.svm.model:Machines",
    "tagger": "markova.tag.tagger:Tagger",
    "tbl-estimator": "markova.classify.estimators:TransformationList",
    "tree-estimator": "markova.classify.estimators:DecisionTree",
}
"""The class that deserializes each kind."""


def restore_model(kind: str, version: int, content: dict[str, Any], subclass: type | None = None) -> Any:
    """Return the model that `Picklable.__reduce__` serialized, as an instance of the user's `subclass`, if any."""
    if version != FORMAT_VERSION or kind not in MODEL_CLASSES:
        raise InputError(
            f"pickle: holds a {kind!r} model of format version {version!r}, which this Markova cannot read; upgrade it"
        )
    model = resolve_name(MODEL_CLASSES[kind])._deserialize(content)
    return model if subclass is None else _copy_attributes(model, subclass)


class Picklable:
    """Base class that implements pickle, joblib and `copy.deepcopy` by `_serialize` and `_deserialize`.

    An attribute that no Markova class declares (by an annotation, a class attribute or an assignment to `self.name`)
    belongs to the user, and is pickled unchanged.
    """

    @property
    def _pickle_kind(self) -> str:
        """A key of MODEL_CLASSES. Subclasses may override it with a class attribute."""
        raise NotImplementedError

    def _serialize(self) -> dict[str, Any]:
        """Return the content: builtins, NumPy and SciPy arrays, the user's own values and other `Picklable`s."""
        raise NotImplementedError

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Picklable:
        """Return a new model from `content`, without modifying `content`."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._pickle_kind, FORMAT_VERSION, self._serialize()
        user_attributes = self._select_user_attributes(self.__getstate__())
        if _is_internal(type(self)):
            return restore_model, arguments, user_attributes or None
        return restore_model, (*arguments, type(self)), user_attributes

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Add the user's attributes to a restored model, or load a pickle of release 0.2.0.

        That release pickled all attributes, with arrays laid out for its vector width, so the model is rebuilt.
        """
        attributes = vars(self)
        if not attributes:
            attributes.update(state)
            rebuilt = restore_model(self._pickle_kind, FORMAT_VERSION, self._serialize())
            state = vars(rebuilt) | self._select_user_attributes(state)
            attributes.clear()
        attributes.update(state)

    def __copy__(self) -> Self:
        return _copy_attributes(self, type(self))

    def _select_user_attributes(self, attributes: Any) -> dict[str, Any]:
        declared_names = _collect_declared_names(type(self))  # type: ignore[arg-type]
        return {name: value for name, value in attributes.items() if name not in declared_names}


def _is_internal(model_class: Any) -> bool:
    return model_class.__module__.partition(".")[0] == "markova"


@cache
def _collect_declared_names(model_class: Any) -> frozenset[str]:
    return frozenset(
        name
        for base in filter(_is_internal, model_class.__mro__)
        for name in (*vars(base), *base.__static_attributes__, *get_annotations(base, format=Format.STRING))
    )


def _copy_attributes(model: Any, model_class: type) -> Any:
    instance: Any = object.__new__(model_class)
    vars(instance).update(vars(model))
    return instance
