"""One composed config as a cell: its parts built and checked, and the axes that it does not use erased."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

from agentweb.core.corpus import Catalog
from agentweb.core.data import Json, flatten
from agentweb.core.interfaces import AXES, UNUSED, OwnAgent
from agentweb.experiment import parts
from agentweb.experiment.compose import Composed, Composer
from agentweb.experiment.served import Served
from agentweb.experiment.settings import CellSettings
from agentweb.experiment.task_tools import TaskTools
from agentweb.models.settings import Model

PARTS = ("task", "corpus", "strategy", "framework", "protocol")


@dataclass(frozen=True)
class Cell:
    labels: dict[str, str]
    """The option on each axis."""
    settings: Json
    """The other swept keys that reach this cell."""
    configs: dict[str, Json]
    parts: dict[str, Any]
    models: dict[str, Served]
    """By agent role."""
    seed: int
    unsupported: str | None

    @cached_property
    def tools(self) -> TaskTools:
        return TaskTools(self.parts["task"])

    @property
    def scorers(self) -> dict[str, Json]:
        return {name: config for name, config in (self.configs["task"].get("scorers") or {}).items() if config}

    @property
    def packages(self) -> dict[str, str]:
        """The versions of the libraries that run its episodes. A corpus's own have done their work in the driver."""
        running = (part for key, part in self.parts.items() if key != "corpus")
        return {name: version(name) for part in running for name in getattr(part, "packages", ())}

    def identity(self, catalog: Catalog | None) -> Json:
        return {
            **{key: parts.identity(part, self.configs[key]) for key, part in self.parts.items()},
            "models": {role: served.identity for role, served in self.models.items()},
            "documents": catalog and catalog.digest,
            "tools": self.tools.identity(),
            "seed": self.seed,
        }

    def parameters(self) -> Json:
        tree = {key: parts.parameters(part, self.configs[key]) for key, part in self.parts.items()}
        tree |= {s.key: parts.parameters(s.model, {}) | {"server": s.server} for s in self.models.values()}
        return flatten({key: value for key, value in tree.items() if value}) | {"seed": self.seed}


def make_cells(composed: Sequence[Composed], composer: Composer, typed: Collection[str]) -> list[Cell]:
    """`typed` holds the keys of the command line."""
    for key in PARTS:
        composed = _without_foreign_keys(composed, key, composer, typed)
    return [_cell(one) for one in composed]


def _without_foreign_keys(
    composed: Sequence[Composed], group: str, composer: Composer, typed: Collection[str]
) -> Sequence[Composed]:
    """A key such as `strategy.fan_out` goes to the options that have it. It is an error only if none does."""
    if not all(isinstance(one.config.get(group), dict) and "_target_" in one.config[group] for one in composed):
        return composed
    accepted = {t: parts.accepted_keys(t, group) for t in {one.config[group]["_target_"] for one in composed}}
    known = set().union(*accepted.values())
    untyped = {key for one in composed for key in one.config[group] if f"{group}.{key}" not in typed}
    if from_presets := untyped - known - {"_target_"}:
        # The command line has replaced the option that a preset's key was meant for.
        known |= from_presets & set().union(*(parts.accepted_keys(t, group) for t in composer.targets(group)))

    def pruned(config: Json) -> Json:
        return {k: v for k, v in config.items() if k in accepted[config["_target_"]] or k not in known}

    return [replace(one, config=one.config | {group: pruned(one.config[group])}) for one in composed]


def _cell(composed: Composed) -> Cell:
    config = composed.config
    own = parts.validate(CellSettings, {key: config.get(key) for key in CellSettings.model_fields}, "")
    built = {key: parts.build(config.get(key), key) for key in PARTS}
    models = {"model": parts.validate(Model, config.get("model"), "model")}
    if config.get("content_model"):
        models["content_model"] = parts.validate(Model, config["content_model"], "content_model")

    info, strategy = built["task"].info, built["strategy"]
    info = replace(info, tools=TaskTools(built["task"]).names(searches=info.has_corpus))
    if info.has_corpus:
        info = built["corpus"].describe(info)
    axes, unsupported = strategy.uses, strategy.unsupported(info)
    if "framework" in axes and isinstance(built["framework"], OwnAgent):
        axes = axes & built["framework"].uses
        if "content_model" in strategy.uses:
            unsupported = "an agent of your own cannot also be the content agents"
    used = {"task", "strategy", *axes, *(["corpus"] if info.has_corpus else [])}
    roles = {"user": "model"} if "model" in used else {}
    if "content_model" in used:
        roles["content"] = "content_model" if "content_model" in models else "model"
    cell = Cell(
        labels={axis: composed.choices.get(axis, "custom") if axis in used else UNUSED for axis in AXES},
        settings=_swept_settings(composed, used),
        configs={key: config[key] for key in PARTS if key in used},
        parts={key: built[key] for key in PARTS if key in used},
        models={} if unsupported else {role: Served.of(models[key], own.serve, key) for role, key in roles.items()},
        seed=own.seed,
        unsupported=unsupported,
    )
    for name, scorer in cell.scorers.items():
        parts.build(scorer, f"task.scorers.{name}")
    return cell


def _swept_settings(composed: Composed, used: Collection[str]) -> Json:
    settings: Json = {}
    flat = flatten(composed.config)
    for key in composed.swept:
        root = key.partition(".")[0]
        if key in AXES or not (root in used or root in CellSettings.model_fields or root == "sweeps"):
            continue
        if key in ("corpus", "content_model", "sweeps"):
            settings[key] = composed.choices.get(key, UNUSED)
        elif key in flat:
            settings[key] = flat[key]
        elif inner := {k.removeprefix(f"{key}."): value for k, value in flat.items() if k.startswith(f"{key}.")}:
            settings[key] = inner
    return settings
