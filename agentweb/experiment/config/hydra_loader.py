"""Hydra's loader, made fit for hundreds of cells. As it comes, each takes 0.1 s."""

from collections.abc import Sequence
from functools import cache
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

# Of Hydra's own node, what its loader touches and `sweeper.params`. The rest is for launchers, logs and help.
_HYDRA_NODE = {"sweeper": {"params": None}, "overrides": OverridesConf, "runtime": RuntimeConf, "job": JobConf(name="")}


@cache
def untouched_node() -> Json:
    """What stands under `hydra` if no file has put anything there."""
    return cast(Json, OmegaConf.to_container(OmegaConf.create(_HYDRA_NODE)))


class _CheckedFiles(CachingConfigRepository):
    users_folders: Sequence[Path] = ()

    def load_config(self, config_path: str) -> ConfigResult | None:
        if f"config_path={config_path}" not in self.cache:
            for folder in self.users_folders:
                check_size(folder / f"{config_path.removesuffix('.yaml')}.yaml")
        return super().load_config(config_path)


class Loader(ConfigLoaderImpl):
    """It reads each file and parses each override once."""

    def __init__(self, search: ConfigSearchPath, users_folders: Sequence[Path]) -> None:
        super().__init__(search)
        self._files = _CheckedFiles(self.repository)
        self._files.users_folders = users_folders
        self._files.cache["config_path=hydra/config"] = ConfigResult(
            "hydra", "hydra/config", OmegaConf.create(_HYDRA_NODE), {"package": None}, [], is_schema_source=True
        )
        self._parser = OverridesParser.create()
        self._parsed: dict[str, Override] = {}

    def _parse_overrides_and_create_caching_repo(
        self, config_name: str | None, overrides: list[str]
    ) -> tuple[list[Override], CachingConfigRepository]:
        new = [override for override in overrides if override not in self._parsed]
        self._parsed.update(zip(new, self._parser.parse_overrides(new), strict=True))
        return [self._parsed[override] for override in overrides], self._files
