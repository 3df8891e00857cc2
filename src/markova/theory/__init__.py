"""Probability tables, shattering and error bounds, computed exactly."""

from markova.theory.bounds import Bound, bound, sample_size
from markova.theory.counting import ClassSize, LinearRules, class_size, linear_rules
from markova.theory.hypotheses import (
    BooleanFunctions,
    Boxes,
    CentredBoxes,
    FiniteClass,
    Hypotheses,
    Intervals,
)
from markova.theory.joint import Distribution, Independence, JointTable
from markova.theory.plane import Discs, HalfPlanes
from markova.theory.reading import read_class, read_joint
from markova.theory.shattering import Dimension, Shattering, Survey, shatter, survey, vc_dimension

__all__ = [
    "BooleanFunctions",
    "Bound",
    "Boxes",
    "CentredBoxes",
    "ClassSize",
    "Dimension",
    "Discs",
    "Distribution",
    "FiniteClass",
    "HalfPlanes",
    "Hypotheses",
    "Independence",
    "Intervals",
    "JointTable",
    "LinearRules",
    "Shattering",
    "Survey",
    "bound",
    "class_size",
    "linear_rules",
    "read_class",
    "read_joint",
    "sample_size",
    "shatter",
    "survey",
    "vc_dimension",
]
