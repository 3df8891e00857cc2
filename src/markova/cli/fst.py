"""`markova fst`, and those of its commands that tell about one machine."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from markova.cli import GROUPS, fst_operations, fst_strings
from markova.cli.fst_files import SOURCES, Machine, Ranked, Sources
from markova.cli.fst_strings import path_content, route, spelled
from markova.cli.options import SAVED, FreshSeed, Json, N, TextOutput
from markova.cli.targets import DIAGRAMS, MODELS, claim, claim_table
from markova.cli.terminal import note, print_json, text_output
from markova.data.files import source_name
from markova.errors import InputError

if TYPE_CHECKING:
    from markova import fst

States = Annotated[bool, Parameter(help="Print each path's states, with the symbols between them.")]
Timing = Annotated[
    Literal["first", "entry"],
    Parameter(help="Whether the HMM's first state emits the first symbol, or a state emits only on being entered."),
]
ModelOutput = Annotated[str, SAVED]

app = App(name="fst", help=GROUPS["fst"])
for group, commands in ("Strings", fst_strings.COMMANDS), ("New machines", fst_operations.COMMANDS):
    for command in commands:
        app.command(command, group=group)


@app.command
def show(machine: Machine, /, *, json: Json = False, sources: Sources = SOURCES) -> None:
    """Print a machine's size and kind, and whether it is a proper probabilistic automaton."""
    from markova import fst
    from markova.data.text import table

    loaded = sources.machine(machine)
    verdict = fst.check_proper(loaded)
    facts: dict[str, Any] = {"n_states": loaded.n_states, "n_arcs": loaded.n_arcs, "is_acceptor": loaded.is_acceptor}
    facts |= {"input_symbols": loaded.input_symbols[1:], "output_symbols": loaded.output_symbols[1:]}
    if json:
        print_json(facts | {"is_proper": bool(verdict)})
        return
    sizes = [
        loaded.n_states,
        len(loaded.final),
        loaded.n_arcs,
        len(facts["input_symbols"]),
        len(facts["output_symbols"]),
    ]
    names = ["states", "final states", "arcs", "input symbols", "output symbols"]
    print(table([("acceptor" if loaded.is_acceptor else "transducer", names), ("", [f"{n:,}" for n in sizes])]))
    print(f"\nAs a probabilistic automaton it is {verdict}.")


@app.command
def check(machine: Machine, /, *, sources: Sources = SOURCES) -> None:
    """Fail, with the cause, unless the weights of the paths are probabilities that sum to one."""
    from markova import fst

    if not (verdict := fst.check_proper(sources.machine(machine))):
        raise InputError(f"{source_name(machine)}: is {verdict}")
    print(verdict)


def _write_paths(machine: fst.Fst, paths: list[fst.Path], states: bool, output: str | None, json: bool) -> None:
    from markova.fst.formats.weights import USUAL

    if json:
        print_json(list(map(path_content, paths)))
        return
    with text_output(output) as out:
        for path in paths:
            tapes = [path.input] if machine.is_acceptor else [path.input, path.output]
            cells = [route(machine, path)] if states else map(spelled, tapes)
            out.write("\t".join([USUAL(path.log_weight), *cells]) + "\n")
    if not paths:
        note("The machine has no path.")


@app.command
def best(
    machine: Machine,
    /,
    *,
    k: Ranked = None,
    states: States = False,
    output: TextOutput = None,
    json: Json = False,
    sources: Sources = SOURCES,
) -> None:
    """Write the best paths: weight, input and output."""
    from markova import fst
    from markova.engine.graphs.paths import check_count

    claim_table(output, sources.files(machine), json, (".tsv", ".txt", ""))
    check_count("k", count := 1 if k is None else k)
    loaded = sources.machine(machine)
    _write_paths(loaded, fst.best_paths(loaded, count), states, output, json)


@app.command
def sample(
    machine: Machine,
    /,
    *,
    n: Annotated[int, N] = 10,
    seed: FreshSeed = None,
    states: States = False,
    output: TextOutput = None,
    json: Json = False,
    sources: Sources = SOURCES,
) -> None:
    """Write paths drawn in proportion to their weights.

    Args:
        n: How many.
    """
    from markova import fst

    claim_table(output, sources.files(machine), json, (".tsv", ".txt", ""))
    loaded = sources.machine(machine)
    _write_paths(loaded, fst.sample(loaded, n, seed=seed), states, output, json)


@app.command
def total(machine: Machine, /, *, json: Json = False, sources: Sources = SOURCES) -> None:
    """Print the summed weight of all paths."""
    from markova import fst
    from markova.fst.formats.weights import USUAL
    from markova.fst.machine import weight_of

    log_total = fst.log_total(sources.machine(machine))
    print_json({"total": weight_of(log_total), "log_total": log_total}) if json else print(USUAL(log_total))


@app.command
def draw(
    machine: Machine,
    /,
    *,
    output: Annotated[
        TextOutput, Parameter(help="Write to this file instead of standard output: DOT, SVG, PNG or PDF.")
    ] = None,
    sources: Sources = SOURCES,
) -> None:
    """Draw a machine in Graphviz's language or, if Graphviz is installed, as a picture."""
    from markova import fst

    claim(output, sources.files(machine), DIAGRAMS)
    picture = fst.diagram(sources.machine(machine))
    picture.save(output) if output else print(picture, end="")


@app.command(group="Hidden Markov models")
def to_arc_hmm(model: Machine, /, *, output: ModelOutput, timing: Timing = "first", sources: Sources = SOURCES) -> None:
    """Move an HMM's emissions from its states to its arcs, or read a proper automaton as such an HMM."""
    claim(output, sources.files(model), MODELS)
    _arc_hmm(sources.model(model), timing).save(output)


@app.command(group="Hidden Markov models")
def to_hmm(
    model: Machine,
    /,
    *,
    output: ModelOutput,
    timing: Timing = "first",
    non_empty: bool = False,
    sources: Sources = SOURCES,
) -> None:
    """Make an HMM whose states emit, from one whose arcs do or from a proper automaton.

    Args:
        non_empty: Divide the probability of the empty string, which an HMM cannot emit, among the others.
    """
    claim(output, sources.files(model), MODELS)
    _arc_hmm(sources.model(model), "first").to_hmm(timing, non_empty=non_empty).save(output)


def _arc_hmm(model: Any, timing: Timing) -> fst.ArcHMM:
    from markova import fst

    if isinstance(model, fst.Fst):
        return fst.ArcHMM.from_fst(model)
    return model if isinstance(model, fst.ArcHMM) else fst.ArcHMM.from_hmm(model, timing)
