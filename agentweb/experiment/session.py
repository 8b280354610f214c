"""One invocation's hold on a sweep: what a search can ask for. Servers and workers start only once there is work."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from agentweb.analysis.scored import ScoredCell
from agentweb.core.scenario import REWRITER
from agentweb.experiment.conditions import ConditionsKeeper
from agentweb.experiment.dispatch import Dispatcher
from agentweb.experiment.enrol import Enrolment
from agentweb.experiment.ledger import Ledger
from agentweb.experiment.model_servers.served_model import ServedModel
from agentweb.experiment.model_servers.servers import Servers
from agentweb.experiment.planning.cells import Cell
from agentweb.experiment.planning.plan import Plan
from agentweb.experiment.planning.reuse import model_key, replies_file
from agentweb.experiment.results.score import Scoring
from agentweb.experiment.what_if.corpus import changed_corpus
from agentweb.storage.locks import Locks
from agentweb.storage.sweep import StoredCell
from agentweb.system.progress import Progress
from agentweb.system.threads import Loop
from agentweb.worker.spec import StackSpec

log = logging.getLogger(__name__)


class Session:
    def __init__(self, plan: Plan, locks: Locks, ledger: Ledger, resources: ExitStack) -> None:
        self.plan, self._locks, self._ledger = plan, locks, ledger
        self._enrolment = Enrolment(plan)
        self.sweep = self._enrolment.sweep
        self.stored: dict[str, StoredCell] = {}
        self._cluster = resources.enter_context(plan.executor.cluster())
        self._servers = resources.enter_context(Servers(self._cluster, self.sweep.folder))
        self._loop = resources.enter_context(Loop())
        self._scoring = Scoring(self.sweep, self._loop, plan.executor.concurrency, self._servers, ledger.account)
        resources.callback(self._scoring.close)
        self._keeper = ConditionsKeeper(plan.current, is_concurrent=plan.executor.concurrency > 1)
        resources.callback(self._keeper.look_for_logs)
        self._workers = resources.enter_context(ExitStack())
        self._dispatcher: Dispatcher | None = None
        self._prepared: set[str] = set()

    def load_ahead(self, cells: Sequence[Cell]) -> None:
        """For cells that will run to their end: their embedded models load while `add` indexes their corpora."""
        if not self._ledger.account.is_spent:
            self._servers.start_embedded(_models([cell for cell in cells if self._ledger.left([cell])]))

    def add(self, cells: Sequence[Cell], search: str | None = None) -> None:
        """Make cells part of the sweep."""
        self._locks.add(cell.identity for cell in cells)
        self._keeper.begin(cells)
        unread = [cell for cell in cells if cell.identity not in self._ledger.cells]
        self._ledger.read(unread, is_paid_for=self._keeper.holds_models)
        for cell in cells:
            self.stored[cell.entry] = self._enrolment.add(cell)
            self.stored[cell.entry].search = search
        self.sweep.save()

    def renew_if_outdated(self) -> bool:
        """If another model has begun to answer under a name, move the cells on to journals without the older episodes.

        The search must then be driven again.
        """
        outdated = self._keeper.outdated([cell.identity for cell in self.sweep.cells])
        for fact, value in outdated.items():
            log.warning("The %s is now %s, so the episodes from before run again.", fact.partition(" at ")[0], value)
        if outdated:
            self._keeper.holds_models = True
            self.plan.renew()
            self._ledger.read(self.plan.search.certain(self.plan), is_paid_for=True)
            self.sweep.cells.clear()
            self.stored.clear()
        return bool(outdated)

    def stop(self, cell: Cell, samples: int, reason: str | None) -> None:
        """The cell ends after this many samples: those past them are not missing."""
        self.stored[cell.entry].samples, self.stored[cell.entry].stopped = samples, reason

    def run(self, cells: Sequence[Cell], samples: int | None = None) -> bool:
        """Run what the journals lack of the cells' first samples. Returns whether any budget is left."""
        ledger = self._ledger
        if not ledger.left(cells, samples):
            return True
        if ledger.account.is_spent:
            return False
        # A search will come back for more, so all of its unfinished cells are prepared at once.
        unfinished = [cell for cell in cells if ledger.left([cell])]
        if samples is not None:
            if self._dispatcher is None:
                waves(self.plan, self.plan.cells, self._servers)  # fails unless all fit together
                judges = [judge for judge in [self.plan.judge] if judge and judge.server == "vllm"]
                self._servers.start([*_models(self.plan.cells), *judges])
            self._run(unfinished, samples)
        else:
            found = [unfinished] if self._dispatcher else waves(self.plan, unfinished, self._servers)
            if len(found) > 1:
                self.sweep.interleaved = False
                self.sweep.save()
            for number, wave in enumerate(found):
                if number:
                    self._servers.stop()
                self._run(wave, None)
                if ledger.account.is_spent:
                    break
        return not (ledger.account.is_spent and ledger.left(cells, samples))

    def scored(self, cells: Sequence[Cell], samples: int) -> list[ScoredCell]:
        """The cells' scores on their first samples."""
        return self._scoring.score([replace(self.stored[cell.entry], samples=samples) for cell in cells])

    def finish(self) -> Scoring:
        """Let the workers and their servers go, before a judge needs the machine."""
        self._workers.close()
        self._servers.stop(but=self.plan.judge)
        self.sweep.save()
        return self._scoring

    def _run(self, cells: Sequence[Cell], samples: int | None) -> None:
        self._servers.start(_models(cells))  # first, so that they load while the workers start
        if self._dispatcher is None:
            pool = self.plan.executor.start(self._cluster, self.plan.code, self.sweep.folder)
            self._dispatcher = dispatcher = Dispatcher(self.plan, self._ledger, pool, self._keeper)
            self._workers.callback(lambda: self._loop.run(dispatcher.close()))
        fresh = [cell for cell in cells if cell.identity not in self._prepared]
        if fresh:
            self._loop.run(self._dispatcher.prepare(fresh, {cell.identity: self._spec(cell) for cell in fresh}))
            self._loop.run(self._servers.loaded())
            self._prepared |= {cell.identity for cell in fresh}
        jobs = self._ledger.pending(cells, samples)
        with Progress("Episodes", len(jobs), quiet_if_quick=samples is not None) as progress:
            self._loop.run(self._dispatcher.run(jobs, progress))

    def _spec(self, cell: Cell) -> StackSpec:
        timeout_s = self.plan.executor.episode_timeout_s
        endpoints = {role: self._loop.run(self._servers.endpoint(served)) for role, served in cell.models.items()}
        corpus = self._loop.run(
            changed_corpus(cell, self._enrolment.corpus(cell), endpoints, self.sweep.output_dir, self._ledger.account)
        )
        endpoints.pop(REWRITER, None)  # its work is done
        if self._replies:
            endpoints = {
                role: replace(one, reuse_as=model_key(cell, role, self.plan.current.latest))
                for role, one in endpoints.items()
            }
        keys = self.plan.key_variables
        return StackSpec(cell.configs, endpoints, corpus, cell.seed, timeout_s, cell.packages, keys, self._replies)

    @cached_property
    def _replies(self) -> Path | None:
        return replies_file(self.sweep.folder) if self.plan.settings.reuse_calls else None


def waves(plan: Plan, cells: Sequence[Cell], servers: Servers) -> list[list[Cell]]:
    """The cells whose models can be up together. There is more than one wave only if GPUs are short."""
    found = servers.waves([_models([cell]) for cell in cells], plan.judge, together=plan.search.blockwise)
    return [[cells[position] for position in wave] for wave in found]


def _models(cells: Sequence[Cell]) -> list[ServedModel]:
    return [served for cell in cells for served in cell.models.values()]
