"""`markova classify train`."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from markova.cli import classify_reading
from markova.cli.classify_reading import DEFAULTS, Labels, Reading, TableFile
from markova.cli.explain import NOT_EXPLAINING, Explaining
from markova.cli.options import NAMES, Json, ModelOutput, families_by_column, listed
from markova.cli.targets import MODELS, claim
from markova.cli.terminal import in_option_names, note, print_json, progress_bar
from markova.errors import InputError, RowError

MOST_LINES = 60
SETTINGS_OF = {
    "tree": "algorithm criterion confidence min_rows min_gain max_depth binary gaps",
    "bayes": "smoothing family",
    "list": "penalty min_share min_rows max_rules",
    "tbl": "templates min_gain max_rules",
    "svm": "kernel C no_standardise multiclass tol max_iter",
}


@Parameter(name="*", group="Settings of the methods")
@dataclass(frozen=True, kw_only=True)
class Settings:
    algorithm: Literal["c4.5", "id3"] | None = None
    """tree: id3 means gain, no pruning and single rows."""
    criterion: Literal["gain", "ratio"] | None = None
    """tree: information gain, or the gain ratio."""
    confidence: float | None = None
    """tree: less prunes more, but 0 prunes nothing (0.25)."""
    max_depth: int | None = None
    """tree: the most tests on the way to a leaf."""
    binary: bool | None = None
    """tree: test one category at a time."""
    gaps: Literal["share", "branch"] | None = None
    """tree: share a row that lacks a category among the branches, or give it its own."""
    min_rows: int | None = None
    """tree, list: the fewest rows in two branches, or that a rule gets right (2)."""
    min_gain: float | None = None
    """tree, tbl: the least gain of a test in bits (0), or of a rule in rows (2)."""
    max_rules: int | None = None
    """list, tbl: the most rules to learn (1000 for tbl)."""
    penalty: float | None = None
    """list: more gives fewer and shorter rules (0.75)."""
    min_share: float | None = None
    """list: the share of its class that a rule must gain (0.005)."""
    templates: str | None = None
    """tbl: the columns that a rule may test together, as A,B,A+B."""
    smoothing: float | None = None
    """bayes: added to each count; 1 is Laplace's rule and the default."""
    family: str | None = None
    """bayes: of the numbers, gaussian, bernoulli or multinomial; or by column, as A=gaussian,B=bernoulli."""
    kernel: str | None = None
    """svm: such as rbf (the default), linear, or "polynomial(2) + 3 * rbf(0.5, columns=[A])"."""
    C: Annotated[float | None, Parameter(name=["-C", "--C"])] = None
    """svm: the cost of a unit of slack (1)."""
    no_standardise: bool | None = None
    """svm: leave the numbers in their own units."""
    multiclass: Literal["pairs", "rest"] | None = None
    """svm: a machine for each pair of classes, or for each against the rest."""
    tol: float | None = None
    """svm: how far from the optimum to stop (0.001)."""
    max_iter: int | None = None
    """svm: the most steps of the solver for each row."""

    def of(self, method: str) -> dict[str, Any]:
        """Those given, as the library takes them. One of another method would do nothing, so it is refused."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name in given.keys() - set(SETTINGS_OF[method].split()):
            owners = " or ".join(other for other, names in SETTINGS_OF.items() if name in names.split())
            raise InputError(f"--{name.replace('_', '-')} is not a setting of {method}; give --method {owners}")
        if given.pop("no_standardise", False):
            given["standardise"] = False
        if self.templates:
            given["templates"] = [template.split("+") for template in listed(self.templates)]
        if self.family and "=" in self.family:
            given["family"] = families_by_column(self.family)
        if method == "tbl" and self.min_gain is not None and self.min_gain.is_integer():
            given["min_gain"] = int(self.min_gain)
        return given


NO_SETTINGS = Settings()


def train(
    data: TableFile,
    /,
    *,
    method: Literal["tree", "bayes", "list", "tbl", "svm"] = "tree",
    labels: Labels = None,
    categorical: Annotated[str | None, NAMES] = None,
    output: ModelOutput = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
    settings: Settings = NO_SETTINGS,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Learn a classifier from a table and describe it.

    Args:
        method: A decision tree, naive Bayes, a decision list, a transformation list or a support vector machine.
        categorical: Columns of numbers to take as categories, or "all".
    """
    from markova.classify import classifier
    from markova.classify.svm.model import UNCONVERGED
    from markova.data.checks import listing

    given = settings.of(method)
    claim(output, [data], MODELS)
    whole = reading.table(data)
    label = classify_reading.label_column(whole, labels)
    truth, table = classify_reading.classes_in(whole, label), reading.chosen(whole, label)
    is_all = categorical == "all" and "all" not in table.fields
    forced = (
        list(table.fields)
        if is_all
        else [name for name in map(whole.find, listed(categorical)) if name in table.fields]
    )
    if not reading.columns and len(table.fields) > 1:
        reasons = {
            name: name not in forced and classify_reading.reason_to_leave_out(name, field, table.row_count)
            for name, field in table.fields.items()
        }
        if left_out := [f"{name} ({reason})" for name, reason in reasons.items() if reason]:
            note(f"Left out {', '.join(left_out)}; --columns chooses otherwise.")
        table = classify_reading.with_columns(table, [name for name, reason in reasons.items() if not reason])
    with progress_bar() as progress:
        given |= {} if method == "bayes" else {"progress": progress}
        try:
            trained = classifier.learn_classifier(table, truth, method, categorical=forced, **given)
        except RowError as error:  # the learners count rows, and a file has lines
            raise RowError(error.row, error.problem, table.place(error.row), error.column) from None
    trained, encoder = replace(trained, label=label), trained.encoder
    for position in encoder.categorical:
        classify_reading.note_look_alikes(encoder.name(position), encoder.categories[position] or ())
    kinds = {"numbers": encoder.numeric, "categories": encoder.categorical}
    used = "; ".join(f"{kind} in {listing(map(encoder.name, own), 6)}" for kind, own in kinds.items() if own)
    note(f"Learned {len(trained.classes):,} classes of {label} from {table.row_count:,} rows: {used}.")
    if method == "svm" and not all(machine.converged for machine in trained.model.machines):
        note(in_option_names(UNCONVERGED))
    if output:
        trained.save(output)
    if explaining:
        explaining.show(explaining.steps(trained, table, truth), json)
        return
    if json:
        print_json(trained.content())
        return
    lines = list(islice(trained.wording.lines(trained.model), MOST_LINES + 1))
    print("\n".join(lines[:MOST_LINES]))
    if len(lines) > MOST_LINES:
        note("That is only the beginning; `markova classify show` prints all of a saved model.")
