"""`agentweb import-mastif`: one of MASTIF's experiment files as a preset."""

import json
import re
import shlex
from argparse import Namespace
from pathlib import Path

import yaml

from agentweb.cli.terminal import say
from agentweb.core.data import Json
from agentweb.core.errors import UserError, describe
from agentweb.environments.built_in import ON_THE_WEB, STATELESS
from agentweb.experiment.config.hydra_loader import CONF
from agentweb.experiment.config.portable import escaped, in_every_text
from agentweb.experiment.config.yaml_limits import check_size
from agentweb.files.columns import plain_name
from agentweb.files.text import read_text
from agentweb.strategies.workflow import GIVEN, PLACEHOLDER
from agentweb.system.disk import writable_dir, write_whole

_CHOICES = {
    "protocols": {"standard": "standard", "mcp": "mcp_prompt", "a2a": "a2a_prompt"},
    "frameworks": {plain_name(name): name for name in ("crewai", "langchain", "langgraph", "semantic_kernel")},
}
_DIRECT = {
    "temperature": ("model", "temperature"),
    "max_tokens": ("model", "max_tokens"),
    "timeout": ("model", "timeout_s"),
    "max_steps": ("strategy", "max_steps"),
}


class Importer:
    """Reading a key takes it out of the file's mapping, so that what is left is what was not carried over."""

    def __init__(self, source: Path, folder: Path) -> None:
        self._source, self._folder = source, folder
        self.name = _slug(source.stem)
        self.warnings: list[str] = []
        self._files: dict[Path, str] = {}

    def write(self) -> Path:
        try:
            check_size(self._source)
            given = yaml.safe_load(read_text(self._source))
            preset = self._preset(given)
        except (yaml.YAMLError, LookupError, TypeError, AttributeError) as error:
            raise UserError(
                f"{self._source}: not a MASTIF experiment file ({' '.join(describe(error).split())})."
            ) from None
        self.warnings += [f"{key} is not carried over." for key in given]
        target = self._folder / "sweeps" / f"{self.name}.yaml"
        self._files[target] = "# @package _global_\n" + yaml.safe_dump(
            in_every_text(preset, escaped), sort_keys=False, allow_unicode=True
        )
        for path, text in self._files.items():
            if path.exists() and path.read_text(encoding="utf-8") != text:
                raise UserError(
                    f"{path} already exists, with other content. Remove it, or choose another folder with --to."
                )
        for path, text in self._files.items():
            writable_dir(path.parent, "Choose another folder with --to.")
            write_whole(path, text, 0o666)
        return target

    def _preset(self, given: Json) -> Json:
        given.pop("experiment", None)
        mode, count = given.pop("test_mode", "standard"), given.pop("mind2web_num_tasks", None)
        task = "mind2web" if mode == "mind2web" else "custom"
        judge_name = given.pop("judge_model", None)
        judge = [{"override /model@judge": self._model(judge_name)}] if judge_name else []
        preset: Json = {
            "defaults": [{"override /strategy": "workflow"}, {"override /task": task}, *judge],
            "name": self.name,
            "seed": given.pop("sampling_seed", 0),
            "task": {"limit": count} if task == "mind2web" else {"path": self._questions(given)},
        }
        for key in given.keys() & _DIRECT.keys():
            preset.setdefault(_DIRECT[key][0], {})[_DIRECT[key][1]] = given.pop(key)
        strategy = preset.setdefault("strategy", {})
        strategy["max_turns"] = given.pop("max_tool_rounds", 5) + 1
        if "workflow" in given:
            strategy["nodes"] = self._nodes(given.pop("workflow"))
        preset["task"]["tools"] = self._tools(given.pop("tools", None) or [])
        swept = {"model": [self._model(name) for name in given.pop("models")]}
        for key, known in _CHOICES.items():
            names = given.pop(key)
            self.warnings += [
                f"{key}: {name} is unknown, and left out." for name in names if plain_name(name) not in known
            ]
            swept[key[:-1]] = [known[plain_name(name)] for name in names if plain_name(name) in known]
        preset["hydra"] = {
            "sweeper": {"params": {axis: ",".join(options) for axis, options in swept.items() if options}}
        }
        return {
            key: preset[key]
            for key in ("defaults", "name", "seed", "model", "strategy", "task", "hydra")
            if key in preset
        }

    def _questions(self, given: Json) -> str:
        template = given.pop("prompt_template", None) or "{task}"
        lines = [json.dumps({"question": template.replace("{task}", str(task))}) + "\n" for task in given.pop("tasks")]
        path = self._folder / f"{self.name}.questions.jsonl"
        self._files[path] = "".join(lines)
        return str(path)

    def _tools(self, tools: list[Json]) -> list[Json]:
        known = [tool for tool in tools if tool["name"] in (*STATELESS, *ON_THE_WEB)]
        self.warnings += [
            f"tools: {tool['name']} is not built in, and left out." for tool in tools if tool not in known
        ]
        return [
            {"name": tool["name"], "description": " ".join(tool.get("description", "").split()) or None}
            for tool in known
        ]

    def _nodes(self, workflow: Json) -> list[Json]:
        nodes = workflow["nodes"]
        names = [node["name"] for node in nodes]
        nodes = nodes[
            names.index(workflow.get("entry_node", names[0])) : names.index(workflow.get("exit_node", names[-1])) + 1
        ]
        keys = {*GIVEN, *(node.get("output_key") or node["name"] for node in nodes)}
        converted = []
        for node in nodes:
            named = node.get("prompt_template", "")
            folders = (self._source.parent, self._source.resolve().parent.parent)
            found = [folder / named for folder in folders if (folder / named).is_file()]
            prompt = read_text(found[0]) if found else None
            unknown = sorted(set(PLACEHOLDER.findall(prompt or "")) - keys)
            if prompt is None:
                self.warnings.append(f"node {node['name']}: {named} was not found, so it gets a generic prompt.")
            elif unknown:
                self.warnings.append(
                    f"node {node['name']}: nothing fills {', '.join(unknown)} in its prompt, so it is removed."
                )
                prompt = PLACEHOLDER.sub(lambda match: match[0] if match[1] in keys else "", prompt)
            converted.append(
                {
                    "name": node["name"],
                    "prompt": prompt,
                    "output_key": node.get("output_key"),
                    "loop": bool(node.get("loop")),
                }
            )
        return converted

    def _model(self, name: str) -> str:
        """The option for a model: a built-in one, or one written beside the preset."""
        for path in sorted((CONF / "model").glob("*.yaml")):
            built_in = yaml.safe_load(path.read_text(encoding="utf-8"))
            if built_in.get("name") == name and "base_url" not in built_in:
                return path.stem
        provider = "huggingface" if "/" in name else "openai"
        self.warnings.append(f"{name} is assumed to be served by {provider}, with function calling and a 32k context.")
        option = {"defaults": [{"/provider": provider}, "_self_"], "name": name}
        self._files[self._folder / "model" / f"{_slug(name)}.yaml"] = yaml.safe_dump(option, sort_keys=False)
        return _slug(name)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") or "imported"


def import_mastif(arguments: Namespace) -> int:
    importer = Importer(arguments.file, arguments.to)
    preset = importer.write()
    for warning in importer.warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {preset}. Next: agentweb plan --config-dir {shlex.quote(str(arguments.to))} +sweeps={importer.name}")
    return 0
