"""The commands of `markova fst` that take strings, a line each."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from markova.cli.explain import NOT_EXPLAINING, Explaining
from markova.cli.fst_files import SOURCES, Machines, MaxArcs, Ranked, Sources, Target, limit
from markova.cli.options import FILE, OUTPUT, SEED, Json, listed
from markova.cli.terminal import note, print_json, progress_bar
from markova.data.text import printable
from markova.errors import InputError

if TYPE_CHECKING:
    from markova import fst
    from markova.report.explanation import Explanation

Inputs = Annotated[str | None, FILE, Parameter(help="A file of what the first machine reads; - is standard input.")]
Outputs = Annotated[str | None, FILE, Parameter(help="A file of what the last machine writes; - is standard input.")]
NORMALISE = (
    "joint, conditional, or fixed for a machine that is not trained; one for all, or one each as A,B. "
    "auto is conditional, but joint for the first machine if one side is hidden, and for an HMM."
)
MOST_NAMED = 5  # lines without a derivation whose cause is given


def _open(
    models: Iterable[Any], inputs: str | None, outputs: str | None, sources: Sources
) -> tuple[list[fst.Fst], Any, Any]:
    from markova.fst.formats.files import as_machine

    if inputs is None and outputs is None:
        raise InputError("give the strings with --inputs or --outputs")
    machines = list(map(as_machine, models))
    read, written = (
        sources.strings(inputs, machines[0].input_symbols),
        sources.strings(outputs, machines[-1].output_symbols),
    )
    if read is not None and written is not None and len(read) != len(written):
        raise InputError(f"{inputs} has {len(read)} lines and {outputs} has {len(written)}; they must pair up")
    return machines, read, written


def _explain_failures(rows: Sequence[int], machines: list[fst.Fst], inputs: Any, outputs: Any) -> None:
    tapes = (inputs, machines[0].input_symbols), (outputs, machines[-1].output_symbols)
    for row in rows[:MOST_NAMED]:
        unknown = [
            symbol
            for strings, table in tapes
            if strings
            for symbol in table.split(strings[row])
            if symbol not in table.codes
        ]
        note(f"Line {row + 1} has no derivation" + (f": no arc has {unknown[0]!r}." if unknown else "."))
    if len(rows) > MOST_NAMED:
        note(f"In all, {len(rows):,} lines have none.")


def _worked_steps(
    paths: list[str], inputs: str | None, outputs: str | None, sources: Sources, explaining: Explaining, table: str
) -> Explanation:
    from markova import fst

    if len(paths) != 1 or (inputs is None) == (outputs is None):
        raise InputError("--explain takes one acceptor or HMM, and either --inputs or --outputs")
    model = sources.model(paths[0])
    model = model if isinstance(model, fst.Fst | fst.ArcHMM) else fst.ArcHMM.from_hmm(model)
    symbols = (model if isinstance(model, fst.Fst) else model.moves).input_symbols
    return explaining.steps(model, strings=sources.strings(inputs or outputs, symbols), show=table)


def spelled(symbols: Sequence[Any]) -> str:
    text = " ".join([f"{symbol}" for symbol in symbols])
    return text if text.isprintable() else printable(text)


def route(machine: fst.Fst, path: fst.Path) -> str:
    """The states, with each arc's symbols between them."""
    steps = [machine.states[machine.start]]
    for arc in machine.arcs(path.arcs):
        tapes = [arc.input] if machine.is_acceptor else [arc.input, arc.output]
        steps += [":".join("ε" if symbol is None else str(symbol) for symbol in tapes), arc.target]
    return spelled(steps)


def path_content(path: fst.Path) -> dict[str, Any]:
    return {"input": path.input, "output": path.output, "weight": path.weight, "log_weight": path.log_weight}


def decode(
    machines: Machines,
    /,
    *,
    inputs: Inputs = None,
    outputs: Outputs = None,
    k: Ranked = None,
    beam: float | None = None,
    states: bool = False,
    max_arcs: MaxArcs = None,
    json: Json = False,
    sources: Sources = SOURCES,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Print the best output for each of --inputs, or the best input for each of --outputs.

    Args:
        beam: Drop a partial derivation that is this many times worse than the best.
        states: Print the path through the first machine: its states, with the symbols between them.
    """
    from markova import fst
    from markova.fst.formats.weights import USUAL

    if explaining:
        if k is not None or beam is not None:
            raise InputError("--explain works out the one best path in full; leave out -k and --beam")
        explaining.show(_worked_steps(machines, inputs, outputs, sources, explaining, "viterbi"), json)
        return
    cascade, read, written = _open(map(sources.model, machines), inputs, outputs, sources)
    found = fst.decode(cascade, read, written, k=1 if k is None else k, beam=beam, arcs=states, **limit(max_arcs))

    def answer(path: fst.Path) -> str:
        return route(cascade[0], path) if states else spelled(path.input if read is None else path.output)

    failed, listing = [], []
    for row, paths in enumerate(found):
        if json:
            listing.append(list(map(path_content, paths)))
        elif k is None:
            sys.stdout.write(f"{answer(paths[0]) if paths else ''}\n")
        else:
            sys.stdout.writelines(f"{row + 1}\t{USUAL(path.log_weight)}\t{answer(path)}\n" for path in paths)
        failed += [] if paths else [row]
    if json:
        print_json(listing)
    _explain_failures(failed, cascade, read, written)


def score(
    machines: Machines,
    /,
    *,
    inputs: Inputs = None,
    outputs: Outputs = None,
    max_arcs: MaxArcs = None,
    json: Json = False,
    sources: Sources = SOURCES,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Print the summed weight of the derivations of each string, or of each pair. JSON has their logarithms."""
    from markova import fst
    from markova.fst.formats.weights import USUAL

    if explaining:
        explaining.show(_worked_steps(machines, inputs, outputs, sources, explaining, "forward"), json)
        return
    opened = _open(map(sources.model, machines), inputs, outputs, sources)
    scores = fst.score(*opened, **limit(max_arcs)).tolist()
    print_json({"log_weights": scores}) if json else sys.stdout.writelines(f"{USUAL(score)}\n" for score in scores)
    _explain_failures([row for row, score in enumerate(scores) if score == -math.inf], *opened)


def _trained_name(path: str) -> str:
    stem, suffix = re.fullmatch(r"(?is)(.*?)((?:\.fst)?\.\w+)?(?:\.gz)?", path).groups("")  # type: ignore[union-attr]
    return f"{stem}.trained{suffix.replace('.toml', '.json')}"


def _refuse_strings(target: str, sources: Sources) -> None:
    """--output is one letter from --outputs, and that slip must not cost the training data."""
    if Path(target).is_file() and Path(target).stat().st_size:
        try:
            Sources(encoding=sources.encoding, labels=sources.labels).model(target)
        except InputError:
            raise InputError(f"{target}: holds no machine, and would be lost; for strings give --outputs") from None


def train(
    machines: Machines,
    /,
    *,
    inputs: Inputs = None,
    outputs: Outputs = None,
    normalise: Annotated[str, Parameter(help=NORMALISE)] = "auto",
    smoothing: str = "0",
    max_iter: int = 500,
    tol: float = 1e-6,
    restarts: int = 0,
    seed: Annotated[int, SEED] = 0,
    output: Annotated[str | None, OUTPUT] = None,
    max_arcs: MaxArcs = None,
    json: Json = False,
    sources: Sources = SOURCES,
) -> None:
    """Train the machines' weights by EM, on pairs of strings or on one side alone. Blank lines are left out.

    An HMM is trained by Baum-Welch, and saved in a .json file as an HMM of the same kind.

    Args:
        smoothing: A count added to every arc; one for all, or one each.
        max_iter: The most updates of one run.
        tol: Stop when an update adds less than this share to the log-likelihood.
        restarts: Further runs, from random weights.
        output: A file for each machine that is trained, as A,B. By default NAME.trained.SUFFIX beside it.
    """
    from markova import fst
    from markova.fst.formats.weights import PLAIN

    hows = listed(normalise)
    trained = [m for m in range(len(machines)) if not hows or hows[m % len(hows)] != "fixed"]
    beside = [machines[m] for m in trained]
    targets = listed(output) if output is not None else [_trained_name(path) for path in beside]
    if len(set(targets)) != len(trained) or (not output and "-" in beside):
        raise InputError(f"--output: give a file of its own for each of the {len(trained)} machines that are trained")
    for target in targets:
        Target(output=target).claim(sources.files(*machines, inputs, outputs))
        if output and outputs is None:
            _refuse_strings(target, sources)
    models = list(map(sources.model, machines))
    cascade, read, written = _open(models, inputs, outputs, sources)
    sides = [strings for strings in (read, written) if strings is not None]
    counts = [any(s.strip() if isinstance(s, str) else s for s in pair) for pair in zip(*sides, strict=True)]
    priors: Any = [float(text) if PLAIN.fullmatch(text) else text for text in listed(smoothing)]
    settings: dict[str, Any] = {"max_iter": max_iter, "tol": tol, "restarts": restarts, "seed": seed} | limit(max_arcs)
    with progress_bar() as progress:
        result = fst.train(
            models, read, written, counts=counts, normalise=hows, smoothing=priors, progress=progress, **settings
        )
    for m, target in zip(trained, targets, strict=True):
        fst.write(result.machines[m], target)
    _explain_failures([row for row in result.skipped if counts[row]], cascade, read, written)
    if json:
        print_json({name: getattr(result, name) for name in ("log_likelihood", "history", "converged", "skipped")})
    else:
        ending = "converged" if result.converged else "not converged; raise --max-iter"
        print(f"log-likelihood {result.log_likelihood:.6f} after {len(result.history) - 1} updates, {ending}")


COMMANDS: Sequence[Callable[..., None]] = decode, score, train
