"""What users of Hydra write out of habit. It is honoured, or refused with agentweb's own key for it."""

import re
from pathlib import Path
from typing import Any

from agentweb.core.data import Json, flatten
from agentweb.core.errors import UserError
from agentweb.experiment.config.defaults import with_defaults
from agentweb.experiment.config.hydra_loader import UNTOUCHED_NODE
from agentweb.experiment.config.portable import escaped, in_every_text

_INSTEAD = {
    r"hydra\.(run|sweep)\.dir|hydra\.(sweep\.subdir|output_subdir)": "Set output_dir=FOLDER and name=NAME.",
    r"hydra\.job\.name": "Set name=NAME.",
    r"hydra\.job\.env": "Export the variables, or name them in framework.env.",
    r"hydra\.job\.chdir": "A run stays in the working folder, and output_dir=FOLDER says where its results go.",
    r"hydra\.launcher=(submitit|.*slurm)|hydra\.launcher\.(partition|account|timeout|nodes|gpus|gres|mem|cpus|qos)": (
        "To run in a Slurm job, set executor.address=slurm. docs/clusters.md has the script."
    ),
    r"hydra\.launcher=ray": "A sweep runs on Ray by default, and on a cluster with executor.address=ADDRESS.",
    r"hydra\.launcher": "executor.concurrency=N says how many episodes run at once.",
    r"hydra\.sweeper": "To search, set search=tune and search.space. search.searcher=optuna uses Optuna.",
    r"hydra\.searchpath": "Add a folder of configs with --config-dir FOLDER.",
}
_AS_IT_IS = re.compile(
    r"hydra\.(mode=(multi)?run|job\.chdir=false|(launcher|sweeper)=basic|sweeper\.params[.=].*|verbose=false)",
    re.I | re.S,
)
_HYDRAS_OWN = ("overrides", "runtime")
_REFERENCE = re.compile(r"(?<!\\)\$\{(hydra:)?([\w.]+)\}")


def check_hydra_key(key: str, value: object) -> None:
    written = f"{key.replace('/', '.')}={value}"
    if not _AS_IT_IS.fullmatch(written):
        instead = next((advice for pattern, advice in _INSTEAD.items() if re.match(pattern, written)), "Leave it out.")
        raise UserError(f"{key} would do nothing, since agentweb launches its sweeps itself. {instead}")


def check_hydra_node(node: Json) -> None:
    """For what a YAML file has put under `hydra`."""
    before = flatten(UNTOUCHED_NODE)
    for key, value in flatten({name: one for name, one in node.items() if name not in _HYDRAS_OWN}).items():
        if value != before.get(key) and not key.startswith(("job.override_dirname", "job.config_name")):
            check_hydra_key(f"hydra.{key}", value)


def with_references_filled(written: Json, choices: Json) -> Json:
    """Those to Hydra's own node, and those to a default that no file has. OmegaConf would find neither."""
    if not _REFERENCE.search(str(written)):
        return written
    present, defaults = flatten(written), flatten(with_defaults(written))
    hydras = {"runtime.cwd": escaped(str(Path.cwd())), "job.name": "agentweb"}
    hydras |= {f"runtime.choices.{group}": option for group, option in choices.items()}

    def value_of(found: re.Match[str]) -> Any:
        if found[1] and found[2] not in hydras:
            raise UserError(
                f"{found[0]} is not known here. These are: {', '.join(hydras)}. There is also ${{output_dir}}."
            )
        return hydras[found[2]] if found[1] else found[0] if found[2] in present else defaults.get(found[2], found[0])

    def filled(text: str) -> Any:
        whole = _REFERENCE.fullmatch(text)
        return value_of(whole) if whole else _REFERENCE.sub(lambda found: str(value_of(found)), text)

    return in_every_text(written, filled)  # type: ignore[no-any-return]
