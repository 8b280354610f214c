"""`agentweb-slim`: the same code, with few dependencies."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import agentweb
from agentweb.core.installation import EXTRAS
from tests.environments.shoppers import shopper
from tests.support import ROOT, needs_chromium, slim_environment

FULL, SLIM = (tomllib.loads((ROOT / name).read_text())["project"] for name in ("pyproject.toml", "slim/pyproject.toml"))
SLIM_EXTRAS = SLIM["optional-dependencies"]
AGENT = """
import sys
from openai import OpenAI

reply = OpenAI().chat.completions.create(model="any", messages=[{"role": "user", "content": sys.stdin.read()}])
print(reply.choices[0].message.content)
"""
WITHOUT_EXTRAS = """
import sys
from importlib.machinery import PathFinder

class Without(PathFinder):
    @classmethod
    def find_spec(cls, name, *where):
        return None if name in sys.argv[1].split() else super().find_spec(name, *where)

sys.meta_path[sys.meta_path.index(PathFinder)] = Without
from agentweb.cli.main import main
for command in sys.argv[2:]:
    print("status", main(command.split()), file=sys.stderr)
"""


def by_name(*lists):
    requirements = (Requirement(text) for listed in lists for text in listed)
    return {one.name: one for one in requirements if not one.name.startswith("agentweb")}


def test_both_distributions_name_the_same_packages_and_slim_allows_all_that_the_full_one_does():
    extras = [listed for name, listed in FULL["optional-dependencies"].items() if name != "dev"]
    full, slim = by_name(FULL["dependencies"], *extras), by_name(SLIM["dependencies"], *SLIM_EXTRAS.values())
    assert full.keys() == slim.keys()
    for name, requirement in full.items():
        [lowest] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        assert lowest in slim[name].specifier, name
    assert FULL["requires-python"] == SLIM["requires-python"]


def test_each_module_is_named_with_the_extra_that_brings_it():
    for extra, modules in EXTRAS.items():
        records = "".join("\n" + distribution(name).read_text("RECORD") for name in by_name(SLIM_EXTRAS[extra]))
        assert [module for module in modules if not re.search(rf"\n{module}[/.]", records)] == []


@pytest.mark.slow
def test_without_any_extra_a_sweep_runs_and_what_is_absent_is_named(serve, questions):
    absent = [*(module for modules in EXTRAS.values() for module in modules), "statsmodels", "openai"]
    sweep = " ".join(["run", *questions(), *serve().model()])
    refused = {
        f"{sweep} executor=ray": "ray",
        f"{sweep} tracking=mlflow": "mlflow",
        f"{sweep} protocol=mcp": "protocols",
        f"{sweep} task.tools=[browser]": "browser",
        f"{sweep} task.tools=[http://127.0.0.1:9/mcp]": "protocols",
        f"{sweep} judge=smol": "embedded",
        "index": "search,corpora",
        "ui": "mlflow",
    }
    commands = [f"{sweep} framework=plain,tags name=s", "compare s:0 s:1", *refused]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, " ".join(absent), *commands], capture_output=True, text=True
    )
    said = re.findall(r"(.*?)^status (\d+)$", done.stderr, re.S | re.M)
    assert [status for _, status in said] == ["0", "0", *"2" * len(refused)], done.stderr
    assert said[0][0].count("Without Ray and MLflow") == 1 and Path("outputs/sweeps/s/report.html").exists()
    assert [re.findall(r"Install with: pip install '.*\[(.*)\]'", text) for text, _ in said[2:]] == [
        [extra] for extra in refused.values()
    ]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A wheel and a repository of the files as they are now."""
    folder = tmp_path_factory.mktemp("sources")
    for name in ("agentweb", "conf", "sweeps", "slim"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m all"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "uv", "build", "--quiet", "--wheel", folder / "slim"], check=True)
    [wheel] = folder.glob("slim/dist/*.whl")
    return {"wheel": wheel.as_uri(), "git": f"git+{folder.as_uri()}#subdirectory=slim"}


@pytest.mark.soak
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("beside", ["openai>=3 pydantic>=2.14", "browser-use>=0.13", "inspect-ai>=0.3.299 openai"])
def test_it_installs_beside_current_agents_and_runs_one(sources, source, beside, serve, questions):
    programs = slim_environment("env", "", *beside.split(), source=sources[source])
    Path("agent.py").write_text(AGENT)
    agent = ["framework=plain,own/command", f"framework.command=[{programs}/python,agent.py]"]
    subprocess.run([programs / "agentweb", "run", *questions(2), *serve().model(), *agent, "name=s"], check=True)
    assert agentweb.load("s").complete and Path("outputs/sweeps/s/report.html").exists()


@pytest.mark.soak
@needs_chromium
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_outside_the_checkout_it_runs_a_sweep_on_the_example_shop(
    sources, source, serve, tmp_path_factory, monkeypatch
):
    programs = slim_environment(tmp_path_factory.mktemp("env"), "browser,protocols", source=sources[source])
    monkeypatch.setenv("PATH", str(programs), prepend=":")  # the shop's commands say `python`
    shutil.copytree(ROOT / "examples", "examples")
    sweep = ["+sweeps=web_shop", *serve(reply=shopper).model(), "task.limit=2", "name=s"]
    subprocess.run([programs / "agentweb", "run", "--config-dir", "examples", *sweep], check=True)
    assert agentweb.load("s").cells[["scored", "reward"]].values.tolist() == [[2, 1], [2, 1]]


@pytest.mark.soak
def test_alone_it_takes_at_most_75_packages_and_600_mb(sources):
    folder = slim_environment("env", source=sources["wheel"]).parent
    assert len(list(folder.rglob("*.dist-info/RECORD"))) <= 75
    assert sum(file.lstat().st_size for file in folder.rglob("*")) <= 600e6
