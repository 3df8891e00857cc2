"""Opening a saved classifier."""

from typing import Any, Literal

import msgspec

from markova.classify.classifier import Classifier
from markova.classify.content import require
from markova.classify.vectorizer import Operator
from markova.data.checks import distinct_names
from markova.data.saved import checked

Name = str | bool | int | float


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    method: Literal["bayes", "tree", "list", "tbl", "svm"]
    classes: tuple[Name, ...]
    categories: tuple[tuple[Name, ...] | None, ...]
    model: dict[str, Any]
    columns: tuple[str, ...] | None = None
    label: str | None = None
    features: list[tuple[str, Operator, Name | None]] | None = None
    has_optional_keys: bool = False


def restore(content: dict[str, Any]) -> Classifier:
    saved = checked(content, _Saved)
    for _, operator, operand in saved.features or ():
        require(operator in ("=", "is missing") or isinstance(operand, int | float), "features", "numeric operands")
    classifier = Classifier._deserialize(msgspec.structs.asdict(saved))
    encoder, model = classifier.encoder, classifier.model
    require(encoder.layout == model.layout and encoder.width, "categories", "an entry for each of the model's columns")
    if saved.columns is not None:
        distinct_names("columns", saved.columns, len(saved.categories))
    for categories in saved.categories:
        distinct_names("categories", categories or ())
    distinct_names("classes", saved.classes, model.n_classes)
    return classifier
