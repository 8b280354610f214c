"""From planned cells to the sweep on disk. Their corpora are indexed on the way."""

from dataclasses import replace

from agentweb.core.data import Json, digest
from agentweb.core.samples import Example, examples_digest
from agentweb.experiment.plan import Plan, PlannedCell
from agentweb.experiment.served import judge_record
from agentweb.experiment.sweep import CellRecord, Sweep, origin


class Recorder:
    def __init__(self, plan: Plan) -> None:
        settings = plan.settings
        self.sweep = Sweep(
            output_dir=settings.output_dir,
            name=settings.name,
            overrides=plan.overrides,
            trials=settings.trials,
            judge=judge_record(plan.judge),
            notes=plan.notes,
            cells=[],
            datasets={},
            values=plan.values,
            **origin(settings.output_dir, settings.name),
        )
        self._corpora: dict[str, Json] = {}
        self._datasets: dict[str, str] = {}

    def corpus(self, planned: PlannedCell) -> Json | None:
        """Where the cell's index is."""
        if "corpus" not in planned.cell.parts:
            return None
        if (key := digest(planned.cell.configs["corpus"])) not in self._corpora:
            self._corpora[key] = planned.cell.parts["corpus"].build()
        return self._corpora[key]

    def add(self, planned: PlannedCell) -> CellRecord:
        cell = planned.cell
        if (source := digest(cell.configs["task"], cell.configs.get("corpus"), cell.seed)) not in self._datasets:
            examples = self._with_gold_sites(planned)
            self._datasets[source] = examples_digest(examples)
            self.sweep.datasets[self._datasets[source]] = examples
        record = CellRecord(
            id=planned.id,
            identity=planned.identity,
            name=planned.name,
            labels=cell.labels,
            settings=cell.settings,
            parameters=cell.parameters(),
            dataset=self._datasets[source],
            answer=cell.parts["task"].info.answer,
            main_metric=list(getattr(cell.parts["task"], "main_metric", ())),
            scorers=cell.scorers,
            prices={role: s.price.model_dump() if s.price else None for role, s in cell.models.items()},
        )
        self.sweep.cells.append(record)
        return record

    def _with_gold_sites(self, planned: PlannedCell) -> list[Example]:
        """Where the relevant documents lie is known only once the corpus has been split into sites."""
        if (built := self.corpus(planned)) is None:
            return planned.examples
        wanted = {name for example in planned.examples for name in example.gold.get("relevance", ())}
        known = planned.cell.parts["corpus"].sites_of(built, wanted)

        def located(example: Example) -> Example:
            sites = sorted({known[name] for name in example.gold.get("relevance", ()) if name in known})
            return replace(example, gold=example.gold | {"sites": sites}) if sites else example

        return [located(example) for example in planned.examples]
