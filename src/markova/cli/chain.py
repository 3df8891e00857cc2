"""`markova chain`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from markova.cli import GROUPS
from markova.cli.explain import NOT_EXPLAINING, Explaining
from markova.cli.options import (
    DEFAULTS,
    NAMES,
    DataFile,
    DiagramFile,
    Encoding,
    FreshSeed,
    Json,
    ModelOutput,
    N,
    Reading,
    TableOutput,
    listed,
)
from markova.cli.targets import DIAGRAMS, MODELS, claim, claim_table
from markova.cli.terminal import note, print_json

if TYPE_CHECKING:
    from markova.chain.model import MarkovChain

app = App(name="chain", help=GROUPS["chain"])
ChainFile = Annotated[
    str, Parameter(help="A matrix or an edge list in CSV, a saved or typed chain, or an HMM; - is standard input.")
]


@Parameter(name="*", group="Reading the chain")
@dataclass(frozen=True, kw_only=True)
class Opening:
    counts: bool = False
    """The table holds counts or weights, and each state's are divided by their sum."""
    encoding: Encoding = None

    def chain(self, path: str) -> MarkovChain:
        from markova.cli.chain_files import open_chain

        return open_chain(path, self.encoding, self.counts)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Answering:
    """The options of each question whose answer is a table."""

    output: TableOutput = None
    json: Json = False
    opening: Opening = Opening()
    explaining: Explaining = NOT_EXPLAINING

    def chain(self, path: str) -> MarkovChain:
        claim_table(self.output, [path], self.json)
        return self.opening.chain(path)

    def explained(self, chain: MarkovChain, question: str, *arguments: Any) -> bool:
        """Print the worked steps if they were asked for, and say whether they were."""
        if self.explaining:
            self.explaining.show(self.explaining.steps(chain, question, *arguments), self.json, self.output)
        return bool(self.explaining)

    def by_state(self, chain: MarkovChain, columns: dict[str, Any], attributes: dict[str, Any] | None = None) -> None:
        """A row for each state. JSON has the `attributes`, or else the columns."""
        if self.json:
            print_json({"states": chain.states, **(attributes or columns)})
            return
        from markova.cli.chain_files import state_column
        from markova.data.writing import write_table

        write_table({"state": state_column(chain), **columns}, self.output)


PLAINLY, AS_SAVED = Answering(), Opening()


@app.command
def fit(
    data: DataFile,
    /,
    *,
    order: int = 1,
    smoothing: float | None = None,
    states: Annotated[str | None, NAMES] = None,
    unleft: Literal["stay", "restart"] | None = None,
    output: ModelOutput = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Estimate a chain from observed states, with standard errors.

    Args:
        order: How many past symbols the next depends on.
        smoothing: Added to the count of every possible move; 1 is Laplace's rule, and 0 is maximum likelihood.
            By default, unseen transitions get a small minimum probability.
        states: All possible states in order. By default those seen, sorted.
        unleft: What a state does that was never seen to be left. By default it stays if it absorbs
            significantly many sequences.
    """
    from markova.chain import fitting
    from markova.cli.chain_files import fit_content, observed_states
    from markova.report.chains import describe_chain_fit

    claim(output, [data], MODELS)
    names = listed(states) or None
    series = observed_states(data, reading, names)
    result = fitting.fit(series, states=names, order=order, smoothing=smoothing, unleft=unleft)
    note(*result.notes)
    if output:
        result.model.save(output)
    if explaining:
        explaining.show(explaining.steps(result), json)
    else:
        print_json(fit_content(result)) if json else print(describe_chain_fit(result))


@app.command
def show(
    chain: ChainFile,
    /,
    *,
    diagram: DiagramFile = None,
    output: ModelOutput = None,
    json: Json = False,
    opening: Opening = AS_SAVED,
) -> None:
    """Print a chain's transitions, and draw or save it."""
    from markova.chain.storage import content_of
    from markova.report.chains import describe_chain

    claim(output, [chain], MODELS)
    claim(diagram, [chain], DIAGRAMS)
    loaded = opening.chain(chain)
    if diagram:
        loaded.diagram().save(diagram)
    if output:
        loaded.save(output)
    print_json(content_of(loaded)) if json else print(describe_chain(loaded))


@app.command
def probability(
    chain: ChainFile,
    source: str,
    target: str,
    /,
    *,
    steps: int = 1,
    json: Json = False,
    opening: Opening = AS_SAVED,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Print the chance of being in the target after exactly so many steps from the source.

    Args:
        source: The state to begin in.
        target: The state to end in.
        steps: How many.
    """
    loaded = opening.chain(chain)
    if not Answering(json=json, explaining=explaining).explained(loaded, "probability", source, target, steps):
        _print_number({"probability": loaded.probability(source, target, steps)}, json)


@app.command
def path(
    chain: ChainFile,
    /,
    *states: str,
    json: Json = False,
    opening: Opening = AS_SAVED,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Print the chance of a path, given its first state.

    Args:
        states: The path, as A B B or A,B,B.
    """
    loaded = opening.chain(chain)
    route = _names(loaded, states)
    if not Answering(json=json, explaining=explaining).explained(loaded, "path_probability", route):
        chance, log = loaded.path_probability(route), loaded.path_probability(route, log=True)
        _print_number({"probability": chance, "log_probability": log}, json)


@app.command
def after(chain: ChainFile, steps: int, /, *, start: str | None = None, how: Answering = PLAINLY) -> None:
    """Write the matrix for so many steps.

    Args:
        steps: How many.
        start: Write only the chance of each state, from this one.
    """
    loaded = how.chain(chain)
    if start is not None:
        if not how.explained(loaded, "distribution", steps, start):
            law = loaded.distribution(steps, start)
            how.by_state(loaded, {"probability": law}, {"distribution": law})
    elif not how.explained(loaded, "power", steps):
        power = loaded.power(steps)
        columns = {f"to {name}": column for name, column in zip(loaded.labels, power.T, strict=True)}
        how.by_state(loaded, columns, {"power": power})


@app.command
def stationary(chain: ChainFile, /, *, start: str | None = None, how: Answering = PLAINLY) -> None:
    """Write the long-run share of time in each state, with a column for each closed class if there are several.

    Args:
        start: Write the one law that follows from starting in this state.
    """
    loaded = how.chain(chain)
    if how.explained(loaded, "stationary", start):
        return
    laws = loaded.stationary_laws() if start is None else loaded.stationary(start)[None]
    if len(laws) == 1:
        how.by_state(loaded, {"stationary": laws[0]})
    else:
        note(f"The chain has {len(laws)} closed classes, each with a stationary law; --start mixes them.")
        how.by_state(loaded, {f"stationary_{n}": law for n, law in enumerate(laws, 1)}, {"stationary_laws": laws})


@app.command
def classes(chain: ChainFile, /, *, how: Answering = PLAINLY) -> None:
    """Write each state's communicating class, whether that is closed, and its period."""
    from markova.cli.chain_files import class_columns

    loaded = how.chain(chain)
    if not how.explained(loaded, "classes"):
        found = loaded.classes()
        how.by_state(loaded, class_columns(loaded, found), {"classes": found})


@app.command
def absorption(chain: ChainFile, /, *, how: Answering = PLAINLY) -> None:
    """Write the chance of ending in each closed class, named after its first state, and the expected steps."""
    loaded = how.chain(chain)
    if not how.explained(loaded, "absorption"):
        found = loaded.absorption()
        names = (f"p_{loaded.labels[loaded.index(own[0])]}" for own in found.classes)
        how.by_state(loaded, dict(zip(names, found.probabilities.T, strict=True), steps=found.steps), vars(found))


@app.command
def hitting(chain: ChainFile, /, *targets: str, how: Answering = PLAINLY) -> None:
    """Write the chance of ever reaching one of the targets from each state, and the expected steps.

    Args:
        targets: States, as A B or A,B.
    """
    loaded = how.chain(chain)
    wanted = _names(loaded, targets)
    if loaded.is_absorption_removed:
        from markova.chain.model import NO_ABSORBING_STATES

        note(f"Note that {NO_ABSORBING_STATES}.")
    if not how.explained(loaded, "hitting_times", wanted):
        chances, times = loaded.hitting_probabilities(wanted), loaded.hitting_times(wanted)
        attributes = {"hitting_probabilities": chances, "hitting_times": times}
        how.by_state(loaded, {"probability": chances, "steps": times}, attributes)


@app.command
def sample(
    chain: ChainFile,
    /,
    *,
    n: Annotated[int, N] = 100,
    start: str | None = None,
    seed: FreshSeed = None,
    output: TableOutput = None,
    json: Json = False,
    opening: Opening = AS_SAVED,
) -> None:
    """Simulate a path.

    Args:
        n: How many states to write.
        start: The first state. By default it is drawn from the chain's own start, or else from all states alike.
    """
    from markova.cli import tables

    claim_table(output, [chain], json)
    tables.check_count("-n", n, 1)
    drawn = opening.chain(chain).sample(n, seed, start=start)
    print_json({"states": drawn}) if json else tables.write_columns({"state": tables.as_column(drawn)}, output)


def _names(chain: MarkovChain, given: tuple[str, ...]) -> list[str]:
    """States as separate arguments, or as A,B."""
    return [name for text in given for name in ([text] if "," not in text or text in chain.labels else listed(text))]


def _print_number(content: dict[str, float], json: bool) -> None:
    print_json(content) if json else print(f"{content['probability']:.15g}")
