"""The journals of earlier releases: what they are called, and which of their episodes may have been run wrongly."""

import ast
import inspect
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from agentweb.core.agents import SIMULATOR
from agentweb.core.blame import BUSY_SITE, FULL_DISK, NO_BROWSER, WRONG_THREAD
from agentweb.core.data import Json, digest
from agentweb.core.secrets import revealed, variables
from agentweb.core.trace import Episode
from agentweb.experiment.model_servers.served_model import EARLIER_DEFAULTS
from agentweb.experiment.planning.cells import Cell
from agentweb.frameworks import crewai, langchain, semantic_kernel
from agentweb.frameworks.adapting.built_in import BuiltInFramework
from agentweb.frameworks.adapting.tool_schemas import has_references
from agentweb.frameworks.google_adk import GoogleADK
from agentweb.frameworks.smolagents import Smolagents
from agentweb.models.gateway.requests import thinks_only_unforced
from agentweb.own_agents.function import OwnFunction
from agentweb.storage.sweep import episodes_file
from agentweb.system.user_code.project import may_be_an_input, named_in
from agentweb.tasks.tau_bench import TauBench

_PASSED_WRONGLY: dict[str, Callable[[Json], bool]] = {
    "CrewAI": crewai.alters_schema,
    "LangChain": langchain.alters_schema,
    "LangGraph": langchain.alters_schema,
    "SemanticKernel": semantic_kernel.alters_schema,
    "Tags": has_references,
}
_GARBLED_RESULT = re.compile(r"\[image, not shown\]|b'\\+(x89PNG|xff\\+xd8)|<PIL\.|\ufffd.*\ufffd")
"""An image that did not reach the model, or a page that was read in the wrong encoding."""
_CUT_FROM_CHARS = 90_000
"""Documents were cut once a prompt had about 3 characters for each token of the assumed context."""

_CHANGERS = {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popleft", "popitem"}
_CHANGERS |= {"put", "remove", "setdefault", "update", "commit", "execute"}


def stored_identity(cell: Cell, behaviour: Json, output_dir: Path) -> str:
    """The hash of a cell's behaviour, as every release has made it.

    0.1.0 passed some tools wrongly, so the cells that have one are marked. It also hashed the values of secrets, and a
    journal that it began so stays in use.
    """
    revisions = dict.fromkeys(tools_passed_wrongly(cell.parts.get("framework"), behaviour["tools"]), 2)
    if revisions:
        behaviour = behaviour | {"tool_revisions": revisions}
    names = variables(behaviour)
    if names and names <= os.environ.keys():
        released = digest(revealed({key: value for key, value in behaviour.items() if key != "variables"}))
        if episodes_file(output_dir, released).exists():
            return released
    return digest(behaviour)


def tools_passed_wrongly(framework: object, tools: Sequence[Json]) -> list[str]:
    is_wrong = _PASSED_WRONGLY.get(type(framework).__name__) if isinstance(framework, BuiltInFramework) else None
    return [tool["function"]["name"] for tool in tools if is_wrong and is_wrong(tool["function"]["parameters"])]


def is_in_doubt(cell: Cell) -> bool:
    """Whether the user's code read files unseen, shared its state, or was not told the user's instructions."""
    code, framework = cell.users_code, cell.parts.get("framework")
    if _was_adapted_unfairly(cell):
        return True
    if code.programs or any(_names_a_file(file, cell) or _changes_its_state(file) for file in code.source_files):
        return True
    if not isinstance(framework, OwnFunction) or "instructions" in inspect.signature(framework.load()).parameters:
        return False
    return any(not cell.parts["task"].brief(example.sample).is_stock for example in cell.examples)


def was_cut_by_a_default(episode: Episode, cell: Cell) -> bool:
    for span in episode.of_kind("model"):
        served = cell.models.get(span.data["role"])
        if served is None:
            continue
        if served.model.max_tokens is None and span.data.get("finish_reason") == "length":
            return True
        texts = [str(episode.messages[place].get("content")) for place in span.data.get("messages", ())]
        size = sum(map(len, texts)) + len(str(episode.messages[span.data["tools"]] if "tools" in span.data else ""))
        if served.model.context_window is None and size > _CUT_FROM_CHARS and any("[...]" in text for text in texts):
            return True
    return False


def was_wrongly_scored(episode: Episode, cell: Cell) -> bool:
    """Whether it met a fault that is now mended, or now makes an episode missing."""
    if episode.missing:
        return False
    if _lost_its_last_words(episode, cell):
        return True
    if episode.outcome == "agent_error" and _reads_as_an_outage(episode.error or ""):
        return True
    if any(_reads_as_an_outage(span.error or "") for span in episode.of_kind("tool")):
        return True
    if any(_GARBLED_RESULT.search(span.data.get("result", "")) for span in episode.of_kind("tool")):
        return True
    if any(span.data.get("replay_misses") for span in episode.of_kind("environment")):
        return True
    replies = [
        (span, episode.messages[span.data["reply"]]) for span in episode.of_kind("model") if "reply" in span.data
    ]
    return any(
        _was_garbled(reply) or (span.data["role"] == SIMULATOR and "refusal" in reply) for span, reply in replies
    )


def _reads_as_an_outage(error: str) -> bool:
    """For an agent's or a tool's error that an earlier release has stored, of which only the words are left."""
    unreached = r"answered HTTP (429|502|503|504)$|Errno 111|Connect call failed"
    wordings = (FULL_DISK, BUSY_SITE, NO_BROWSER, WRONG_THREAD, unreached)
    return any(re.search(wording, error) for wording in wordings)


def _lost_its_last_words(episode: Episode, cell: Cell) -> bool:
    """Whether the simulated user said something as it left, which the agent never got."""
    ends_with_the_user = bool(episode.conversation) and episode.conversation[-1]["role"] == "user"
    spoke_last = [span.data["role"] for span in episode.of_kind("agent")][-1:] == [SIMULATOR]
    return ends_with_the_user and spoke_last and not isinstance(cell.parts["task"], TauBench)


def _was_garbled(reply: Json) -> bool:
    calls = reply.get("tool_calls") or ()
    is_encoded_twice = any(call["function"]["arguments"].startswith('"{') for call in calls)
    return is_encoded_twice or len({call["id"] for call in calls}) < len(calls)


def _was_adapted_unfairly(cell: Cell) -> bool:
    """smolagents kept Claude from thinking, and ADK's teams were built in a way that its makers advise against."""
    framework = cell.parts.get("framework")
    if isinstance(framework, Smolagents):
        return any(thinks_only_unforced(served.model) for served in cell.models.values())
    return isinstance(framework, GoogleADK) and bool(cell.parts["strategy"].needs_team)


def earlier_limits(cell: Cell) -> dict[str, int]:
    """As `Conditions.limits` would have had them."""
    return {
        f"{role}.{name}": default
        for role, served in cell.models.items()
        for name, default in EARLIER_DEFAULTS.items()
        if getattr(served.model, name) in (None, default)
    }


def _names_a_file(source: Path, cell: Cell) -> bool:
    named = [path for folder in {source.parent, source.parent.parent, Path.cwd()} for path in named_in(source, folder)]
    return any(
        may_be_an_input(path) and path.name != Path(cell.configs["task"].get("path") or "").name for path in named
    )


def _changes_its_state(source: Path) -> bool:
    """Whether a function assigns to, or adds to, something that its module holds."""
    tree = ast.parse(source.read_bytes())
    assigned = (
        node
        for statement in tree.body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for node in ast.walk(statement)
    )
    held = {node.id for node in assigned if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    held |= {
        alias.asname or alias.name for node in tree.body if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    held |= {node.name for node in tree.body if isinstance(node, ast.ClassDef)}
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    for node in (inner for function in functions for inner in ast.walk(function)):
        match node:
            case ast.Global():
                return True
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()) if _root(node) in held:
                return True
            case ast.Call(ast.Attribute(attr=method) as called) if method in _CHANGERS and _root(called) in held:
                return True
    return False


def _root(node: ast.expr) -> str | None:
    """The `a` of `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
