"""A trained model with the names of its columns and classes: what is saved, loaded and run from the command line."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from markova.classify.bayes import Bayes, choose_count_families, learn_bayes
from markova.classify.encoding import Encoder, learn_encoding
from markova.classify.evaluation import Evaluation
from markova.classify.inputs import CodeBook, as_input, read_classes
from markova.classify.kernels import Kernel, as_kernel
from markova.classify.relations import Term, list_to_transformations, normal_form, tree_to_list
from markova.classify.rows import Rows
from markova.classify.rules.covering import learn_list
from markova.classify.rules.decision_list import RuleList
from markova.classify.rules.ledger import CURRENT
from markova.classify.rules.transformation_list import Transformations
from markova.classify.rules.transforming import learn_transformations
from markova.classify.settings import choice
from markova.classify.svm.learning import learn_svm
from markova.classify.svm.model import UNCONVERGED, Machines
from markova.classify.tree.learning import learn_tree
from markova.classify.tree.model import Tree
from markova.classify.vectorizer import Feature, Learner, Vectorizer
from markova.classify.wording import Wording
from markova.data.checks import Names, brief, listing, whole_number
from markova.data.diagram import Diagram
from markova.data.files import PathLike
from markova.data.saved import write_model
from markova.data.table import Table
from markova.errors import InputError
from markova.pickling import Picklable

Model = Bayes | Tree | RuleList | Transformations | Machines
METHODS: dict[str, tuple[Any, Callable[..., Model]]] = {
    "bayes": (Bayes, learn_bayes),
    "tree": (Tree, learn_tree),
    "list": (RuleList, learn_list),
    "tbl": (Transformations, learn_transformations),
    "svm": (Machines, learn_svm),
}
MOST_LITERALS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Picklable):
    _pickle_kind = "classifier"

    encoder: Encoder
    classes: Names
    model: Any
    """One of `Model`, which works in codes."""
    label: str | None = None
    """The column that held the classes in training."""

    @property
    def method(self) -> str:
        return next(name for name, (kind, _) in METHODS.items() if isinstance(self.model, kind))

    @property
    def wording(self) -> Wording:
        return Wording(self.encoder, self.classes)

    @cached_property
    def class_array(self) -> np.ndarray:
        is_uniform = len({type(name) for name in self.classes}) == 1
        return np.array(self.classes, None if is_uniform else object)

    def predict(self, x: Any) -> np.ndarray:
        return self.class_array[self.model.predict(self.encoder.encode(x))]

    def predict_proba(self, x: Any) -> np.ndarray:
        """(rows, classes)."""
        return self._needing("probabilities", Bayes, Tree, RuleList).probabilities(self.encoder.encode(x))

    def decision_function(self, x: Any) -> np.ndarray:
        """For two classes, above zero for the second. For more, (rows, classes), of which the greatest wins."""
        return decision_values(self._needing("decision values", Machines), self.encoder.encode(x))

    def evaluate(self, x: Any, y: Any, notes: list[str] | None = None) -> Evaluation:
        """Classes that training never met come last. `notes` gains sentences about them and about new categories."""
        x = as_input(x)
        predicted, book = self.model.predict(self.encoder.encode(x, notes)), CodeBook(self.classes)
        truth = read_classes(y, len(predicted), x if isinstance(x, Table) else None)
        new = [name for name in truth.names if book.get(name, -1) < 0]
        if len(new) == len(truth.names):
            raise InputError(f"labels: got {listing(new, 5)}; the model's classes are {listing(self.classes)}")
        if new and notes is not None:
            notes.append(f"The model never met the class {listing(new, 5)}.")
        book = CodeBook(classes := (*self.classes, *new))
        return Evaluation.of(classes, np.array([book.get(name, -1) for name in truth.names])[truth.codes], predicted)

    def to_list(self) -> Classifier:
        """The decision list that predicts just as this tree does."""
        model = self._needing("decision list", Tree, RuleList)
        return replace(self, model=tree_to_list(model)) if isinstance(model, Tree) else self

    def to_transformations(self) -> Classifier:
        """The transformation list that predicts just as this tree or list does."""
        return self if self.method == "tbl" else replace(self, model=list_to_transformations(self.to_list().model))

    def formula(self, label: Hashable, form: str = "dnf", max_size: int = MOST_LITERALS) -> Formula:
        """Just when a tree or list predicts this class, as "dnf" or "cnf". One of over `max_size` tests is refused."""
        model, form = self._needing("formula", Tree, RuleList), choice("form", form, "dnf", "cnf")
        if (code := CodeBook(self.classes).get(label, -1)) < 0:
            raise InputError(f"label: got {brief(label)}; give one of {listing(self.classes)}")
        groups = normal_form(model, code, form == "dnf", whole_number("max_size", max_size, 1))
        return Formula(form, tuple(groups), self.wording)

    def diagram(self) -> Diagram:
        return self.wording.diagram(self._needing("diagram", Tree))

    def content(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"columns": self.encoder.names, "categories": list(self.encoder.categories)}
        if self.encoder.has_optional_keys:
            columns["has_optional_keys"] = True
        if vectorizer := self.encoder.vectorizer:
            columns |= {"columns": None, "features": list(map(list, vectorizer.features))}
        return {
            "method": self.method,
            "label": self.label,
            "classes": self.classes,
            **columns,
            "model": self.model.content(),
        }

    def save(self, path: PathLike) -> None:
        write_model(path, "classifier", self.content())

    def __str__(self) -> str:
        return "\n".join(self.wording.lines(self.model))

    def __repr__(self) -> str:
        return f"<Classifier: {self.method}, {self.encoder.width:,} columns, classes {listing(self.classes, 5)}>"

    def _serialize(self) -> dict[str, Any]:
        return self.content()

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Classifier:
        """Names are not validated, since a pickle may hold types that JSON cannot. `storage.restore` does that."""
        model = METHODS[content["method"]][0].restore(content["model"])
        if (features := content.get("features")) is not None:
            vectorizer = Vectorizer(tuple(map(Feature._make, features)), isinstance(model, Bayes))
            encoder = Encoder.from_vectorizer(vectorizer)
        else:
            columns = content["columns"], tuple(content["categories"]), model.layout.n_sparse
            encoder = Encoder(*columns, has_optional_keys=content.get("has_optional_keys", False))
        return cls(encoder, content["classes"], model, content["label"])

    def _needing(self, what: str, *kinds: type) -> Any:
        if not isinstance(self.model, kinds):
            methods = " or ".join(name for name, (kind, _) in METHODS.items() if kind in kinds)
            raise InputError(f"a {self.method} model gives no {what}; a {methods} model does")
        return self.model


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """A DNF is true if all of any group's literals are, and a CNF if any of every group's is. A gap fails a test."""

    form: str
    groups: tuple[Term, ...]
    wording: Wording

    def holds(self, x: Any) -> np.ndarray:
        rows, is_dnf = self.wording.encoder.encode(x), self.form == "dnf"
        tests = {literal.test for group in self.groups for literal in group}
        fails = {test: RuleList.of(rows.layout, [[test], []], np.eye(2)).visits(rows) == 1 for test in tests}
        is_decided = np.zeros(rows.n_rows, bool)
        for group in self.groups:
            is_decided |= np.all([(fails[test] != holds) == is_dnf for test, holds in group], 0)
        return is_decided == is_dnf

    def texts(self) -> list[list[str]]:
        return [[self.wording.test(*literal) for literal in group] for group in self.groups]

    def __repr__(self) -> str:
        inner, outer, of_none = (" and ", "\nor ", "false") if self.form == "dnf" else (" or ", "\nand ", "true")
        if () in self.groups:
            return "true" if self.form == "dnf" else "false"
        return outer.join(f"({inner.join(group)})" for group in self.texts()) or of_none


def train(x: Any, y: Any, method: str = "tree", *, categorical: Any = None, **settings: Any) -> Classifier:
    """Learn from a table without importing scikit-learn. `settings` are those of the method's estimator."""
    classifier = learn_classifier(x, y, method, categorical=categorical, **settings)
    if classifier.method == "svm" and not all(machine.converged for machine in classifier.model.machines):
        warnings.warn(UNCONVERGED, RuntimeWarning, stacklevel=2)
    return classifier


def learn_classifier(x: Any, y: Any, method: str, *, categorical: Any = None, **settings: Any) -> Classifier:
    """`train` for callers that report a solver's failure to converge in their own way."""
    method, x = choice("method", method, *METHODS), as_input(x)
    learner: Learner = "bayes" if method == "bayes" else "svm" if method == "svm" else "rules"
    encoder, rows = learn_encoding(x, categorical, learner=learner, needs_columns=_needs_columns(settings))
    truth = read_classes(y, rows.n_rows, x if isinstance(x, Table) else None)
    if method == "svm" and len(truth.names) < 2:
        raise InputError(f"y: holds only one class, {brief(truth.names[0])}; an SVM needs two or more")
    if settings.get("kernel") is not None:
        settings["kernel"] = in_positions(as_kernel(settings["kernel"]), encoder)
    if "family" in settings:
        settings["family"] = _families(settings["family"], encoder)
    if method == "bayes" and encoder.has_optional_keys and settings.get("family", "auto") == "auto":
        settings["family"] = choose_count_families(rows.numbers)
    if settings.get("templates") is not None:
        settings["templates"] = [_looks(template, encoder) for template in settings["templates"]]
    return Classifier(encoder, truth.names, METHODS[method][1](rows, truth.codes, len(truth.names), **settings))


def decision_values(model: Machines, rows: Rows) -> np.ndarray:
    return model.decisions(rows)[:, 0] if model.n_classes == 2 else model.scores(rows)


def in_positions(kernel: Kernel, encoder: Encoder) -> Kernel:
    order = encoder.numeric + encoder.categorical or range(encoder.width)
    return kernel.renamed(lambda column: order.index(encoder.position(column, "kernel")))


def _needs_columns(settings: dict[str, Any]) -> bool:
    """Return whether `settings` has a value that does not apply to sparse features."""
    family = settings.get("family")
    return settings.get("templates") is not None or isinstance(family, Mapping) or str(family).lower() == "gaussian"


def _families(given: Any, encoder: Encoder) -> Any:
    if not isinstance(given, Mapping):
        return choice("family", given, "auto", "gaussian", "bernoulli", "multinomial")
    by_position = {encoder.position(column, "family"): family for column, family in given.items()}
    if others := by_position.keys() - set(encoder.numeric):
        raise InputError(f"family: {encoder.name(min(others))!r} is not a column of numbers; leave it out")
    return [by_position.get(position, "auto") for position in encoder.numeric] if encoder.numeric else "auto"


def _looks(template: Any, encoder: Encoder) -> list[tuple[int, Any]]:
    """A template of columns, or of pairs of a column and its offsets, in which None is the current class."""
    order, looks = encoder.categorical + encoder.numeric, []
    for look in template if isinstance(template, list | tuple) else [template]:
        column, offsets = look if isinstance(look, list | tuple) and len(look) == 2 else (look, 0)
        position = None if column is None else encoder.position(column, "templates")
        looks.append((CURRENT if position is None else order.index(position) if order else 0, offsets))
    return looks
