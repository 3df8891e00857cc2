"""`markova hmm` on data that is read a chunk at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from markova.cli.options import Reading, listed, symbols_of
from markova.cli.terminal import note, print_json
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.data.series import Series
    from markova.data.table import Table
    from markova.hmm.model import HMM
    from markova.hmm.spread import Spread

LARGE = 16 << 20  # bytes, past which one Parquet or FASTA file is taken in chunks


@Parameter(name="*", group="Data larger than memory")
@dataclass(frozen=True, kw_only=True)
class Parts:
    by_file: bool = False
    """Begin a new sequence with each file. Otherwise the files are one table, end to end."""
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers are to do the work. They must see the same files."""

    def are_needed(self, data: list[str], model: HMM | None, **in_memory: Any) -> bool:
        """`in_memory` are the options that need all rows at once, for which one large file is read whole."""
        from markova.data.chunks import is_chunked, is_many

        in_memory["a model with covariates or lags"] = model and (model.covariates or model.emissions.lags)
        asked = next((name for name, value in in_memory.items() if value), None)
        if len(data) == 1 and not (is_many(data[0]) or self.scheduler):
            path = Path(data[0])
            return not asked and path.is_file() and (self.by_file or (is_chunked(path) and path.stat().st_size > LARGE))
        if asked:
            option = asked if " " in asked else "--" + asked.replace("_", "-")
            raise InputError(f"{option} needs one file, and no --scheduler")
        return True

    @contextmanager
    def opened(
        self,
        data: list[str],
        reading: Reading,
        model: HMM | None,
        output: str | None,
        choose: Callable[[Table], Series],
    ) -> Iterator[Spread]:
        from markova.data.chunks import Dataset
        from markova.hmm.spread import Spread

        options = {"encoding": reading.encoding, "tokens": reading.tokens, "decimal": reading.decimal}
        dataset = Dataset(data, self.by_file, listed(reading.exclude), options | {"symbols": symbols_of(model)})
        dataset.check_apart(output)
        with ExitStack() as stack:
            spread = Spread.of(
                dataset, stack.enter_context(_client(self.scheduler)) if self.scheduler else None, choose
            )
            note(*spread.series.notes if spread.series else ())
            yield spread

    def answer(
        self, model: HMM, data: list[str], reading: Reading, question: str, output: str | None, json: bool = False
    ) -> None:
        from markova.cli.tables import write_columns
        from markova.hmm.appending import write_answers

        with self.opened(data, reading, model, output, lambda table: reading.series_in(table, model)) as spread:
            if question == "score":
                total = model.log_likelihood(spread)
                print_json({"log_likelihood": total}) if json else print(total)
            elif question in ("each", "segments"):
                from markova.cli import hmm_part_tables

                write_columns(getattr(hmm_part_tables, question)(model, spread), output, json)
            else:
                write_answers(model, spread, question, output)


IN_MEMORY = Parts()


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: run pip install ".[dask]" in the Markova folder') from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: none answers at {address} ({error})") from None
