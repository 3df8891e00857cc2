"""`markova classify`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from markova.cli import GROUPS
from markova.cli.classify_reading import DEFAULTS, Labels, Reading, TableFile, label_column, open_both
from markova.cli.classify_train import train
from markova.cli.explain import NOT_EXPLAINING, Explaining
from markova.cli.options import FILE, DiagramFile, Json, ModelOutput, TableOutput
from markova.cli.targets import DIAGRAMS, MODELS, claim, claim_table
from markova.cli.terminal import note, print_json
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.classify.classifier import Classifier
    from markova.data.table import Table

ModelFile = Annotated[str, Parameter(help="A saved classifier.")]

app = App(name="classify", help=GROUPS["classify"])
app.command(train)


@app.command
def predict(
    model: ModelFile,
    data: TableFile,
    /,
    *,
    scores: bool = False,
    output: TableOutput = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Write the input's rows with a prediction column.

    Args:
        scores: Add each class's probability or, for an SVM, its decision value.
    """
    from markova.classify.classifier import decision_values
    from markova.data.columns import Column, Symbols
    from markova.data.writing import write_appended

    claim_table(output, [model, data], json)
    loaded, table = open_both(model, data, reading)
    if scores and loaded.method == "tbl":
        raise InputError("--scores: a transformation list gives none; leave it out")
    notes: list[str] = []
    rows = loaded.encoder.encode(reading.chosen(table), notes)
    note(*notes)
    if explaining:
        explaining.show(explaining.steps(loaded, reading.chosen(table)), json, output)
        return
    codes, is_svm = loaded.model.predict(rows), loaded.method == "svm"
    values = (decision_values(loaded.model, rows) if is_svm else loaded.model.probabilities(rows)) if scores else None
    if json:
        more = {"decision_function" if is_svm else "probabilities": values} if scores else {}
        print_json({"classes": loaded.classes, "predictions": loaded.class_array[codes], **more})
        return
    columns: dict[str, Column] = {"prediction": Symbols(codes, loaded.classes)}
    if values is not None:
        names = (f"{'score' if is_svm else 'p'}_{name}" for name in loaded.classes)
        columns |= {"decision": values} if values.ndim == 1 else dict(zip(names, values.T, strict=True))
    write_appended(table, columns, output)


def _labelled(loaded: Classifier, table: Table, labels: str | None, reading: Reading) -> tuple[Any, Any]:
    """The features and the classes."""
    from markova.classify.encoding import find_column

    name = labels or loaded.label
    label = label_column(table, name and (find_column(table, name) or name))
    if not labels and any(label == find_column(table, column) for column in loaded.encoder.names or ()):
        raise InputError(f"{table.source}: no column is known to hold the classes; name it with --labels")
    return reading.chosen(table, None if loaded.encoder.names else label), table.fields[label].labels


@app.command(name="eval")
def evaluate(
    model: ModelFile, data: TableFile, /, *, labels: Labels = None, json: Json = False, reading: Reading = DEFAULTS
) -> None:
    """Print the accuracy with its interval, figures for each class, and the confusion matrix."""
    loaded, table = open_both(model, data, reading)
    notes: list[str] = []
    result = loaded.evaluate(*_labelled(loaded, table, labels, reading), notes)
    note(*notes)
    print_json(result.content()) if json else print(result)


@app.command
def show(
    model: ModelFile,
    /,
    *,
    dnf: str | None = None,
    cnf: str | None = None,
    max_size: int = 10_000,
    diagram: DiagramFile = None,
    data: Annotated[str | None, FILE] = None,
    labels: Labels = None,
    node: int | None = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Print a classifier as rules or tables, or draw a tree.

    Args:
        dnf: Print just when a tree or list predicts this class, as an or of ands.
        cnf: The same as an and of ors.
        max_size: The most tests that such a formula may have.
        data: With --explain, the training table. It adds a tree's other tests, and makes a linear SVM's steps exact.
        node: With --explain, the one node of a tree to work out.
    """
    from markova import load

    claim(diagram, [model, data], DIAGRAMS)
    if dnf is not None and cnf is not None:
        raise InputError("give --dnf or --cnf, not both")
    if (dnf is not None or cnf is not None) if explaining else (data or node is not None):
        raise InputError("--data and --node go with --explain, and --dnf and --cnf go without it")
    loaded, table = open_both(model, data, reading) if data else (load(model, kind="classifier"), None)
    if diagram:
        loaded.diagram().save(diagram)
    if explaining:
        training = _labelled(loaded, table, labels, reading) if table else ()
        explaining.show(explaining.steps(loaded, *training, node=node), json)
    elif dnf is not None or cnf is not None:
        formula = loaded.formula(cnf if dnf is None else dnf, "cnf" if dnf is None else "dnf", max_size)
        print_json({"form": formula.form, "groups": formula.texts()}) if json else print(formula)
    elif json:
        print_json(loaded.content())
    elif not diagram:
        print(loaded)


@app.command
def convert(
    model: ModelFile,
    /,
    *,
    to: Literal["list", "tbl"],
    output: ModelOutput = None,
    json: Json = False,
) -> None:
    """Turn a tree into a decision list, or either into a transformation list, with the same predictions.

    Args:
        to: The method of the new model, which is printed unless it is saved.
    """
    from markova import load

    claim(output, [model], MODELS)
    loaded = load(model, kind="classifier")
    converted = loaded.to_list() if to == "list" else loaded.to_transformations()
    if output:
        converted.save(output)
    if json:
        print_json(converted.content())
    elif not output:
        print(converted)


@app.command
def check_kernel(
    data: TableFile,
    /,
    *,
    kernel: str | None = None,
    standardise: bool = False,
    json: Json = False,
    reading: Reading = DEFAULTS,
) -> None:
    """Check a kernel on a table's rows for symmetry, Cauchy-Schwarz and positive semidefiniteness.

    Args:
        kernel: As for train, and with - and min allowed too. Without it, the table is a Gram matrix.
        standardise: First give each column of numbers mean 0 and deviation 1, as training does.
    """
    from markova.classify import kernel_check
    from markova.classify.encoding import learn_encoding

    table = reading.chosen(reading.table(data))
    if kernel is None:
        encoder, rows = learn_encoding(table)
        if encoder.categorical or rows.n_rows != encoder.width:
            raise InputError(f"{table.source}: is not a square matrix of numbers; give --kernel to check on rows")
        result = kernel_check.check_kernel(rows.numbers)
    else:
        result = kernel_check.check_kernel(kernel, table, standardise=standardise)
    verdicts = "symmetric", "cauchy_schwarz", "positive_semidefinite", "valid"
    print_json({name: getattr(result, name) for name in verdicts} | vars(result)) if json else print(result)
