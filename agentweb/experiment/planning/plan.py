"""The plan: every cell checked, named by its content, and given its samples, before any model is called."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agentweb import parts
from agentweb.core.agents import SIMULATOR
from agentweb.core.corpus import Catalog
from agentweb.core.data import digest
from agentweb.core.errors import UserError
from agentweb.core.interfaces import AXES, UNUSED
from agentweb.core.samples import Dataset, Example, examples_digest
from agentweb.core.secrets import hide_variables
from agentweb.experiment.executors.choice import executor_of
from agentweb.experiment.executors.cluster import in_job_folder
from agentweb.experiment.model_servers.served_model import ServedModel, judge_of
from agentweb.experiment.planning.cells import Cell, make_cells
from agentweb.experiment.planning.checks import check_all_is_used, check_budget, check_no_secret_is_expected
from agentweb.experiment.planning.compose import Composer
from agentweb.experiment.planning.current import Current
from agentweb.experiment.planning.expectations import check_expectations
from agentweb.experiment.planning.overrides import GROUPS, default_name, key_of
from agentweb.experiment.planning.retired import refuse_to_begin_on_gone_models, retirement_notes
from agentweb.experiment.planning.sampling import in_sampling_order
from agentweb.experiment.planning.secret_places import identity_of
from agentweb.experiment.planning.settings import SweepSettings, shared_config
from agentweb.system.loading import files_behind, locate, make_importable
from agentweb.tasks.conversations import has_goal_column, with_goal
from agentweb.worker.spec import named_variables

log = logging.getLogger(__name__)

MAX_EPISODES = 5_000_000


class Plan:
    """Making one checks everything that can be checked without a model."""

    def __init__(
        self,
        overrides: Sequence[str],
        config_dirs: Sequence[Path],
        *,
        multirun: bool,
        need_keys: bool,
        composer: Composer | None = None,
    ) -> None:
        self.config_dirs, self.multirun = list(config_dirs), multirun
        self.code = make_importable(config_dirs)
        self.overrides, self.composer = list(overrides), composer or Composer(config_dirs)
        composed = self.composer.cells(overrides)
        shared = shared_config(composed)
        own = {key: shared[key] for key in SweepSettings.model_fields}
        own["name"] = own["name"] or default_name(overrides)
        self.settings = parts.validate(SweepSettings, own, "")
        self.values = self.settings.values.read()
        self.search = parts.build(shared["search"], "search")
        self.tracking = parts.build(shared["tracking"], "tracking")
        self.judge = judge_of(shared["judge"], composed[0].config["serve"])
        self.executor = executor_of(shared["executor"], sweep=multirun or len(composed) > 1)
        if in_job_folder(self.settings.output_dir):
            raise UserError("Ray deletes a job's working folder afterwards. Set output_dir to an absolute path.")
        self.cells: list[Cell] = []
        self.skipped: list[tuple[str, str]] = []
        """The names of cells that will not run, with the reason."""
        self.notes: list[str] = []
        self._catalogs: dict[str, Catalog] = {}
        self._datasets: dict[str, tuple[list[Example], str]] = {}

        probes = self.search.probes()
        if probes:
            if len(composed) > 1:
                raise UserError(f"search=tune chooses the cells itself: move {composed[0].swept[0]} into search.space.")
            composed = [one for probe in probes for one in self.composer.cells([*overrides, *probe])]
            shared_config(composed)
        self._composed, self._typed = composed, {key_of(one) for one in [*overrides, *(probes[0] if probes else ())]}
        cells = make_cells(composed, self.composer, self._typed)
        self.key_variables = _key_variables(cells, self.judge)
        """The names of those that hold the key of any of its models."""
        hide_variables(self.key_variables | named_variables([cell.configs for cell in cells]))
        self._check(cells, need_keys=need_keys)  # before the corpus is read, which can take a while
        self._unplanned = cells
        self._checked: set[str] = set()
        self.current = Current(self.settings.output_dir, self._not_inputs, self.executor.episode_timeout_s)
        self._add(cells)
        self._note(retirement_notes(self.cells, self.judge))
        if need_keys:
            refuse_to_begin_on_gone_models(self.cells, self.judge, self.current)

    def renew(self) -> None:
        """Name the cells again, by what is now known of their models."""
        self.skipped.clear()
        self._add(self._unplanned)

    def variant(self, overrides: Sequence[str], varied: Sequence[str]) -> Cell | None:
        """The cell that a search asks for, or None if it is unsupported."""
        composed = replace(self.composer.cells([*self.overrides, *overrides])[0], swept=tuple(varied))
        # With the others, so that a key that only they take is passed over as it was when planning.
        cell = make_cells([composed, *self._composed], self.composer, self._typed)[0]
        return None if cell.unsupported else self._planned(cell, _name(cell, [a for a in AXES if a in varied]))

    def _check(self, cells: Sequence[Cell], *, need_keys: bool) -> None:
        if all(cell.unsupported for cell in cells):
            labels, reason = cells[0].labels, cells[0].unsupported
            if not cells[0].unfit_for_task:
                raise UserError(f"{reason}.")
            raise UserError(f"strategy={labels['strategy']} cannot do task={labels['task']}: {reason}.")
        models = [served for cell in cells for served in cell.models.values()]
        distinct = {served.model.model_dump_json(): served for served in (*models, self.judge) if served}
        for served in distinct.values() if need_keys else ():
            served.check_key()
        for cell in cells if need_keys else ():
            cell.tools.check_machine()
        check_budget(self.settings.budget, [cell for cell in cells if not cell.unsupported], self.judge)
        if not self.composer.is_recorded:  # a stored sweep runs again as it was
            check_all_is_used(cells, self._composed, self._typed)

    def _add(self, cells: Sequence[Cell]) -> None:
        varying = [axis for axis in AXES if len({cell.labels[axis] for cell in cells} - {UNUSED}) > 1]
        planned: dict[str, Cell] = {}
        for cell in cells:
            name = _name(cell, varying)
            if cell.unsupported:
                self.skipped.append((name, f"unsupported: {cell.unsupported}"))
                continue
            new = self._planned(cell, name)
            first = planned.setdefault(new.entry, new)
            if first is new:
                continue
            if len(first.examples) != len(new.examples) or first.scorers != cell.scorers:
                raise UserError("task.limit and task.scorers cannot be swept: they change no episode.")
            if first.parts["task"].grading() != cell.parts["task"].grading():
                raise UserError("How answers are scored cannot be swept. Run once, then change it with agentweb score.")
            self.skipped.append((name, f"same as {first.name}"))
        self.cells = list(planned.values())
        if sum(len(cell.examples) for cell in self.cells) * self.settings.trials > MAX_EPISODES:
            raise UserError(f"The sweep has more than {MAX_EPISODES:,} episodes, which is the limit. Set task.limit.")

    def _planned(self, cell: Cell, name: str) -> Cell:
        corpus = digest(cell.configs.get("corpus"))
        if "corpus" in cell.parts and corpus not in self._catalogs:
            self._catalogs[corpus] = cell.parts["corpus"].catalog()
            self._note(self._catalogs[corpus].notes)
        source = digest(cell.configs["task"], corpus, cell.seed, SIMULATOR in cell.models)
        if source not in self._datasets:
            dataset = _loaded(cell, self._catalogs.get(corpus))
            self._note(dataset.notes)
            check_no_secret_is_expected(dataset.examples)
            content = examples_digest(dataset.examples)
            self._datasets[source] = in_sampling_order(dataset.examples, cell.seed), content
        examples, content = self._datasets[source]
        cell = self._fitted_to(cell, examples)
        cell = replace(cell, name=name, examples=examples[: cell.limit], available=len(examples))
        identity = identity_of(cell.behaviour(self._catalogs.get(corpus)), self.settings.output_dir)
        identity = self.current.identity_of(cell, identity)
        return replace(cell, identity=identity, entry=digest(identity, content))

    def _not_inputs(self) -> list[Path]:
        """The project's files that reach an episode, if at all, through its sample or its identity."""
        paths = [folder / group for folder in self.config_dirs for group in (*GROUPS, "sweeps")]
        for cell in self._unplanned:
            named = [cell.configs["task"].get(key) for key in ("path", "qrels", "key_points")]
            paths += [Path(str(name)) for name in (*named, cell.tools.web.recording) if name]
            scorers = (locate(config["_target_"], "task.scorers") for config in cell.scorers.values())
            paths += [file for scorer in scorers for file in files_behind(scorer)[:1]]
        return paths

    def _fitted_to(self, cell: Cell, examples: Sequence[Example]) -> Cell:
        """Check that each sample can be set up. The cell has a simulator just if one of them needs it."""
        if cell.environment:
            for example in examples:
                cell.environment.arguments(example.sample)
        checked = digest(cell.configs["task"], cell.configs.get("framework"))
        if checked not in self._checked:
            check_expectations(cell, examples)
            self._checked.add(checked)
        dialogues = (cell.parts["task"].dialogue(example.sample) for example in examples)
        needs_simulator = any(dialogue and dialogue.goal for dialogue in dialogues)
        if needs_simulator and SIMULATOR not in cell.models:
            raise UserError(
                f"task={cell.labels['task']} has a simulated user, and needs a model to play it. Add simulator=NAME "
                "with any option of model, such as simulator=smol, which needs no key."
            )
        if needs_simulator or SIMULATOR not in cell.models:
            return cell
        self._note([f"No sample of task={cell.labels['task']} has a goal, so the simulator is not used."])
        return replace(cell, models={role: served for role, served in cell.models.items() if role != SIMULATOR})

    def _note(self, notes: Sequence[str]) -> None:
        self.notes.extend(note for note in notes if note not in self.notes)


def _key_variables(cells: Sequence[Cell], judge: ServedModel | None) -> frozenset[str]:
    models = [served.model for cell in cells for served in cell.models.values()]
    if judge:
        models.append(judge.model)
    keys = {model.key_env for model in models if model.key_env}
    return frozenset(keys).union(*(model.secret_variables for model in models))


def _loaded(cell: Cell, catalog: Catalog | None) -> Dataset:
    dataset: Dataset = cell.parts["task"].load(catalog)
    if SIMULATOR in cell.models:
        dataset = replace(dataset, examples=[with_goal(example) for example in dataset.examples])
    elif any(has_goal_column(example) for example in dataset.examples):
        dataset.notes.append("The column goal is not used. To have a simulated user pursue it, add simulator=NAME.")
    source = cell.configs["task"].get("path") or f"task={cell.labels['task']}"
    if not dataset.examples:
        raise UserError(f"{source}: it holds no samples. {' '.join(dataset.notes)}".strip())
    if len({example.sample.id for example in dataset.examples}) < len(dataset.examples):
        raise UserError(f"{source}: two samples have the same id.")
    return dataset


def _name(cell: Cell, varying: Sequence[str]) -> str:
    """A cell by what tells it from the others."""
    shown = [cell.labels[axis] for axis in varying if cell.labels[axis] != UNUSED]
    shown += [f"{key}={value}" for key, value in cell.settings.items()]
    return " / ".join(shown or [label for label in cell.labels.values() if label != UNUSED])
