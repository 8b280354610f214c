"""Hydra's loader, made fit for hundreds of cells. As it comes, each takes 0.1 s."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra.conf import JobConf, OverridesConf, RuntimeConf
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from agentweb.core.data import Json
from agentweb.experiment.config.yaml_limits import check_size
from agentweb.system.disk import PACKAGE

# A wheel carries both folders inside the package. In a clone they lie beside it.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"

# Of Hydra's own node, what its loader touches and `sweeper.params`. The rest is for launchers, logs and help.
_HYDRA_NODE = {"sweeper": {"params": None}, "overrides": OverridesConf, "runtime": RuntimeConf, "job": JobConf(name="")}
_HYDRA_CONFIG = ConfigResult(
    "hydra", "hydra/config", OmegaConf.create(_HYDRA_NODE), {"package": None}, [], is_schema_source=True
)
UNTOUCHED_NODE = cast(Json, OmegaConf.to_container(_HYDRA_CONFIG.config))
"""What stands under `hydra` if no file has put anything there."""

_PARSER = OverridesParser.create()
_built_in_files: dict[tuple[str, bytes], ConfigResult | None] = {}
"""By name and text, for every run of the process."""


@lru_cache(maxsize=4096)
def parsed_override(override: str) -> Override:
    return _PARSER.parse_overrides([override])[0]


class _CheckedFiles(CachingConfigRepository):
    users_folders: Sequence[Path] = ()

    def load_config(self, config_path: str) -> ConfigResult | None:
        key, name = f"config_path={config_path}", f"{config_path.removesuffix('.yaml')}.yaml"
        if key not in self.cache:
            users_files = [folder / name for folder in self.users_folders if (folder / name).exists()]
            for file in users_files:
                check_size(file)
            if not users_files and (CONF / name).is_file():
                version = name, (CONF / name).read_bytes()
                if version not in _built_in_files:
                    _built_in_files[version] = super().load_config(config_path)
                self.cache[key] = _built_in_files[version]
        found = super().load_config(config_path)
        if found is None or found is _HYDRA_CONFIG:
            return found
        # Hydra merges a file's very nodes, so one cell's overrides would stay in them for the next.
        return replace(found, config=deepcopy(found.config))


class Loader(ConfigLoaderImpl):
    """It reads each file and parses each override once."""

    def __init__(self, search: ConfigSearchPath, users_folders: Sequence[Path]) -> None:
        super().__init__(search)
        self.files = _CheckedFiles(self.repository)
        self.files.users_folders = users_folders
        self.files.cache["config_path=hydra/config"] = _HYDRA_CONFIG

    def _parse_overrides_and_create_caching_repo(
        self, config_name: str | None, overrides: list[str]
    ) -> tuple[list[Override], CachingConfigRepository]:
        return list(map(parsed_override, overrides)), self.files
