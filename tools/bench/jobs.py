"""From the measurements that are wanted to the jobs that make them."""

from argparse import Namespace
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

import torch

from bench import export, rows
from bench.command_line import usable_cores
from bench.peers import AUTOTUNING_CORES, PEERS
from bench.rows import Cell
from bench.table import Failure, Result
from bench.turns import CONTEXT, Job, run_jobs

CONTEXT.set_forkserver_preload([__name__, "torchvision"])

# The engines, for each cell.
Wanted = dict[Cell, list[str]]


def with_threads(threads: int, write: Callable[[], None]) -> None:
    torch.set_num_threads(threads)
    write()


class Exports:
    """The jobs that write the cells' files. Only those that are asked for are made."""

    def __init__(self, cells: list[Cell], options: Namespace) -> None:
        self._batches = {
            cell.name: sorted({each.batch for each in cells if each.name == cell.name}) for cell in cells
        }
        self._options = options
        self._jobs: dict[tuple[str, str], Job] = {}

    @property
    def jobs(self) -> list[Job]:
        return list(self._jobs.values())

    def _job(self, name: str, kind: str, write: Callable[[], None], after: Job | None = None) -> Job:
        threads = max(usable_cores() // min(self._options.jobs, len(self._batches)), 1)
        return self._jobs.setdefault((name, kind), Job(partial(with_threads, threads, write), after))

    def of(self, cell: Cell, needs_onnx: bool) -> Job:
        name, folder = cell.name, self._options.folder
        given = (name, self._batches[name], folder, self._options.torch_device)
        references = self._job(name, "references", partial(export.write_references, *given))
        if not needs_onnx:
            return references
        if cell.precision == "i8":
            return self._job(name, "i8", partial(export.write_quantised, *given), references)
        return self._job(name, "onnx", partial(export.write_missing_onnx, name, folder), references)


def company_of(engine: str) -> str:
    return PEERS[engine].company if engine in PEERS else "clinfer"


def measure(wanted: Wanted, options: Namespace) -> Generator[tuple[Cell, str, Result], None, None]:
    """Yields the results as they come. The dearest peers are last, so that a short run has the others."""
    exports = Exports(list(wanted), options)
    unanswered: dict[Job, tuple[Cell, list[str]]] = {}
    for company in dict.fromkeys(["clinfer", *map(company_of, PEERS)]):
        for cell, all_engines in wanted.items():
            if engines := [engine for engine in all_engines if company_of(engine) == company]:
                needs_onnx = engines[0] not in PEERS or PEERS[engines[0]].module != "torch"
                cores = AUTOTUNING_CORES if company == "autotune" else 1
                job = Job(partial(rows.turns_of, cell, engines, options), exports.of(cell, needs_onnx), cores)
                unanswered[job] = cell, list(engines)

    with closing(run_jobs([*exports.jobs, *unanswered], options.jobs, options.timeout)) as events:
        for job, found in events:
            if job in unanswered and found:
                cell, engines = unanswered[job]
                results = dict.fromkeys(engines, found) if isinstance(found, Failure) else found
                for engine, result in results.items():
                    engines.remove(engine)
                    yield cell, engine, result
