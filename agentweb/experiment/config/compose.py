"""From overrides to the config of every cell, through Hydra."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import yaml
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from agentweb.core.data import Json
from agentweb.core.errors import UserError, suggest
from agentweb.core.roles import is_named_model, takes_a_model
from agentweb.experiment.config.defaults import takes_text
from agentweb.experiment.config.hydra_keys import check_hydra_key, check_hydra_node, with_references_filled
from agentweb.experiment.config.hydra_loader import CONF, Loader, parsed_override
from agentweb.experiment.config.overrides import (
    GROUPS,
    PRESETS,
    as_literal,
    check_roots,
    in_hydra_terms,
    is_option,
    key_of,
    with_numbers_quoted,
    with_words_quoted,
)
from agentweb.experiment.config.portable import escaped, in_every_text, portable
from agentweb.experiment.config.secret_places import resolved

MAX_CELLS = 2000
_NOT_MISSING = "\0???"
"""Stands for the text `???`, which OmegaConf takes for a value that is yet to be given."""
_USUAL_FOLDERS = ("conf", "configs", ".")
"""Where the `experiment/` of a Hydra project is found with no `--config-dir`."""
_MAIN = SearchPathQuery(provider="main")


@dataclass(frozen=True)
class ComposedConfig:
    config: Json
    choices: dict[str, str]
    """The option taken in each group."""
    swept: tuple[str, ...]
    """The keys that differ from cell to cell."""
    written: Json
    """The config before its interpolations were resolved."""

    @property
    def portable(self) -> Json:
        return portable(self.written, self.config)


class Composer:
    """It has a loader of its own, since `hydra.compose` is global and would clash with a caller's Hydra."""

    is_recorded = False
    """Whether it gives the configs that a sweep has stored."""

    def __init__(self, config_dirs: Sequence[Path] = ()) -> None:
        setup_globals()
        search = create_config_search_path(str(CONF))
        if not (CONF / "sweeps").is_dir():
            search.append("presets", f"file://{CONF.parent}", anchor=_MAIN)
        for folder in config_dirs:
            if not folder.is_dir():
                raise UserError(f"--config-dir: {folder} is not a folder.")
            # A user's option replaces a built-in one of its name, but a config.yaml of theirs must not replace ours.
            add = search.append if (folder / "config.yaml").exists() else search.prepend
            add("user", f"file://{folder.resolve()}", anchor=_MAIN)
        for folder in map(Path, _USUAL_FOLDERS):
            if any(folder.glob("experiment/*.yaml")):
                search.append("experiments", f"file://{folder.resolve()}", anchor=_MAIN)
        self.search_path = search
        self.notes: list[str] = []
        self.composed: dict[tuple[str, ...], list[ComposedConfig]] = {}
        """All that `cells` has given, by its overrides."""
        self._loader = Loader(search, config_dirs)
        self._loaded: tuple[list[str], DictConfig] | None = None
        """The latest. A grid's first cell is loaded twice in a row, since its preset may name more to sweep."""
        self._option_files: dict[tuple[str, str | None], Json] = {}
        self._options: dict[str, list[str]] = {}

    def options(self, group: str) -> list[str]:
        if group not in self._options:
            own = [f"own/{option}" for option in self._loader.get_group_options(f"{group}/own")]  # not part of `all`
            self._options[group] = [*self._loader.get_group_options(group), *own]
        return self._options[group]

    def option_file(self, group: str, option: str | None) -> Json:
        """What an option's own YAML file says."""
        if (group, option) not in self._option_files:
            found = self._loader.files.load_config(f"{group}/{option}") if option else None
            self._option_files[group, option] = cast(Json, OmegaConf.to_container(found.config)) if found else {}
        return self._option_files[group, option]

    def targets(self, group: str) -> list[str]:
        """The classes behind a group's options."""
        files = (self.option_file(group, option) for option in self.options(group))
        return [str(file["_target_"]) for file in files if "_target_" in file]

    def cells(self, overrides: Sequence[str]) -> list[ComposedConfig]:
        """Every combination of the swept values: the preset's, and in their place the command line's."""
        with explained():
            self.composed[tuple(overrides)] = self._compose(overrides)
        return self.composed[tuple(overrides)]

    def values_by_key(self, overrides: Sequence[str]) -> dict[str, list[str]]:
        """For each key that is set, an override in Hydra's own terms for each of its values."""
        given = self._values_of(overrides)
        preset = self._load([values[0] for values in given.values()]).hydra.sweeper.params or {}
        in_preset = [f"{key}={value}" for key, value in preset.items()]
        values = self._values_of(in_preset) | given
        written = {key_of(override): override for override in (*in_preset, *overrides)}
        reworded = [key for key in values if not is_option(key) and with_numbers_quoted(written[key]) != written[key]]
        if reworded:  # which are texts is known only once the options are
            config = cast(Json, OmegaConf.to_container(self._load([own[0] for own in values.values()])))
            values |= self._values_of(
                [with_numbers_quoted(written[key]) for key in reworded if takes_text(key, config)]
            )
        return values

    def _values_of(self, overrides: Sequence[str]) -> dict[str, list[str]]:
        for override in overrides:
            if re.match(r"hydra[./]", key_of(override)):
                check_hydra_key(key_of(override), override.partition("=")[2])
        kept = [one for one in overrides if not re.match(r"hydra[./](?!sweeper\.params)", key_of(one))]
        return {key_of(override): self._values(override) for override in kept}

    def restored(self, tree: Json, choices: Json, swept: Sequence[str], overrides: Sequence[str]) -> ComposedConfig:
        """A portable config, resolved here and now, with overrides laid over it."""
        config = OmegaConf.create(tree)
        for override in overrides:
            key, values = key_of(override), self._values(override)
            if len(values) > 1 or override.startswith("~"):
                raise UserError(f"{override}: here a key takes one value.")
            value = self._parse(values[0]).value()
            if key in GROUPS:
                choices, value = choices | {key: value}, self.option_file(key, str(value))
            OmegaConf.update(config, key, value, merge=False, force_add=True)
        return _settled(config, choices, tuple(swept))

    def _compose(self, overrides: Sequence[str]) -> list[ComposedConfig]:
        """Each preset has a grid of its own."""
        presets = {key: values for key, values in self._values_of(overrides).items() if key in PRESETS}
        others = [override for override in overrides if key_of(override) not in PRESETS]
        grids = [self.values_by_key([*chosen, *others]) for chosen in itertools.product(*presets.values())]
        seeds = [len(grid.get("seed", [0])) for grid in grids]
        if max(seeds) > 1:
            self.notes.append(f"The {max(seeds)} seeds are run as trials, on the samples that the first one draws.")
            grids = [grid | ({"seed": grid["seed"][:1]} if "seed" in grid else {}) for grid in grids]
        if sum(math.prod(map(len, grid.values())) for grid in grids) > MAX_CELLS:
            raise UserError(f"The sweep has more than {MAX_CELLS:,} cells, which is the limit. Split it.")
        keys = dict.fromkeys(key for grid in grids for key in grid)
        swept = tuple(key for key in keys if len({value for grid in grids for value in grid.get(key, [""])}) > 1)
        cells = []
        for grid, count in zip(grids, seeds, strict=True):
            own = [self._composed(combination, swept) for combination in itertools.product(*grid.values())]
            cells += (
                own if count == 1 else [with_settings(one, {"trials": count * one.config["trials"]}) for one in own]
            )
        if len({cell.config["name"] for cell in cells}) > 1 and len(grids) > 1:
            cells = [with_settings(cell, {"name": None}) for cell in cells]
        return cells

    def _values(self, override: str) -> list[str]:
        parsed = self._parse(with_words_quoted(in_hydra_terms(override)))
        key, name = parsed.get_key_element(), key_of(override)
        if not parsed.is_sweep_override():
            values = [str(parsed.input_line)]
        elif parsed.is_discrete_sweep():
            values = [f"{key}={value}" for value in itertools.islice(parsed.sweep_string_iterator(), MAX_CELLS + 1)]
        else:
            raise UserError(f"{override}: a sweep needs a list of values, such as {name}=1,2,3.")
        if not values:
            raise UserError(f"{override} matches nothing.")
        if (is_option(name) or name in PRESETS) and not parsed.is_delete():
            return [self._checked_choice(name, value) for value in values]
        return values

    def _checked_choice(self, name: str, override: str) -> str:
        key, _, option = override.partition("=")
        options = [*self.options("model"), "none"] if takes_a_model(name) else self.options(name)
        if option not in options:
            raise UserError(f"There is no {name} called {option!r}. {suggest(option, options)}")
        return f"{key}=null" if takes_a_model(name) and option == "none" else override

    def _parse(self, override: str) -> Override:
        try:
            parsed = parsed_override(override)
        except OverrideParseException as error:
            literal = as_literal(override)
            if not literal:
                reason = str(error).partition("\n")[0]
                raise UserError(f"Cannot read the override {override.lstrip('+')}: {reason}.") from None
            parsed = parsed_override(literal)
        return replace(parsed, config_loader=self._loader)  # which lists the options that a glob stands for

    def with_new_models_added(self, overrides: Sequence[str]) -> list[str]:
        """Hydra wants a + before a `models.NAME` that no preset has chosen, and none before one that a preset has."""
        named = [word for word in overrides if word.startswith("model@") and is_named_model(key_of(word))]
        chosen = self._load([word for word in overrides if word not in named]).hydra.runtime.choices if named else {}
        return [f"+{word}" if word in named and word.partition("=")[0] not in chosen else word for word in overrides]

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        if self._loaded and self._loaded[0] == list(overrides):
            return self._loaded[1]
        # Hydra cannot set a group to null from the command line.
        off = [key_of(override) for override in overrides if override.startswith("model@") and override[-5:] == "=null"]
        kept = [override for override in overrides if key_of(override) not in off]
        config = self._loader.load_configuration(
            "config", self.with_new_models_added(kept), RunMode.RUN, validate_sweep_overrides=False
        )
        OmegaConf.set_struct(config, False)
        for key in off:
            holder, _, name = key.rpartition(".")
            (config.get(holder) or {} if holder else config).pop(name, None)
        self._loaded = list(overrides), config
        return config

    def _composed(self, overrides: Sequence[str], swept: tuple[str, ...]) -> ComposedConfig:
        written = cast(Json, OmegaConf.to_container(self._load(overrides)))
        node = written.pop("hydra")
        check_hydra_node(node)
        choices = {key_of(group): str(option) for group, option in node["runtime"]["choices"].items() if option}
        for preset in written.keys() & set(PRESETS):
            raise UserError(f"{preset}/{choices.get(preset)}.yaml must begin with the line: # @package _global_")
        return _settled(OmegaConf.create(with_references_filled(written, choices)), choices, swept)


def with_settings(composed: ComposedConfig, settings: Json) -> ComposedConfig:
    """The values are taken as they are. No text among them is read as an override or an interpolation."""
    config = OmegaConf.create(composed.written)
    with explained():
        for key, value in settings.items():
            written = in_every_text(value, lambda text: _NOT_MISSING if text == MISSING else escaped(text))
            OmegaConf.update(config, key, written, merge=False, force_add=True)
        found = _settled(config, composed.choices, composed.swept)
    return replace(found, config=in_every_text(found.config, lambda text: MISSING if text == _NOT_MISSING else text))


def _settled(config: DictConfig, choices: dict[str, str], swept: tuple[str, ...]) -> ComposedConfig:
    tree = resolved(config)
    check_roots(tree)
    present = {
        group: option
        for group, option in choices.items()
        if group in tree or group in PRESETS or group.partition(".")[2] in (tree.get("models") or ())
    }
    return ComposedConfig(tree, present, swept, cast(Json, OmegaConf.to_container(config)))


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"{reason}. {suggest('', error.options) if error.options else ''}".strip()) from None
    except RecursionError:
        raise UserError("The config cannot be composed: a value is nested too deeply, or refers to itself.") from None
    except yaml.YAMLError as error:
        raise UserError(f"A config file is not valid YAML: {' '.join(str(error).split())}") from None
    except (HydraException, OmegaConfBaseException, ValueError, OSError) as error:
        group = re.search(r"Could not override '/?(hydra/\w+)", str(error))
        if group:
            check_hydra_key(group[1], "submitit" if group[1].endswith("launcher") else "")
        lines = [line.strip() for part in (error, error.__cause__) if part for line in str(part).splitlines()[:2]]
        raise UserError(f"The config cannot be composed: {' '.join(lines)}") from None
