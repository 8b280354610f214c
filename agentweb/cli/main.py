"""The command line. It imports little, so that `--help` is quick."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from agentweb.cli import hydra_flags, result_commands
from agentweb.cli.terminal import say
from agentweb.core.errors import UserError
from agentweb.system.garbage import collecting_rarely

_COMMANDS = {
    "sweeps": ("run", "plan", "rerun", "index", "import-mastif", "serve"),
    "results": ("score", "report", "export"),
    **result_commands.MODULES,
    "watching": ("list", "status"),
    "show": ("show",),
    "viewer": ("ui",),
}
"""By module. Each is a function that takes the parsed arguments and returns the exit status."""
_EXAMPLES = """\
examples:
  agentweb run +sweeps=demo
  agentweb run -m framework=all task=custom task.path=questions.csv
  agentweb status NAME
  agentweb plan -m model=qwen,llama strategy=all task.limit=300

exit status: 0 complete, 1 episodes or scores missing, 2 a mistake in config or input, 130 interrupted"""


def _parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="agentweb",
        description="Compare agent stacks on web tasks.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"agentweb {version('agentweb')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, sweep: bool = False, overrides: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, add_help=name not in hydra_flags.COMMANDS)
        if sweep:
            sub.add_argument("name", help="a sweep's name, or its folder")
        if overrides:
            sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="see docs/configuration.md")
            sub.add_argument("--config-dir", "-cd", action="append", type=Path, default=[], help="your own configs")
        return sub

    for sub in (command("run", "run a sweep, or resume it"), command("plan", "show what a run would do and cost")):
        sub.add_argument("--multirun", "-m", action="store_true", help="a sweep: runs on Ray by default")
        hydra_flags.add_flags(sub)
    rerun = command("rerun", "say what has changed since a sweep was made, and run it again", sweep=True)
    rerun.add_argument("--check", action="store_true", help="only say so: exit 0 if nothing has, and 1 otherwise")
    command("list", "the sweeps, and the options of each axis")
    command("status", "how far a sweep has got, its scores and spend, and the time to go", sweep=True)
    show = command("show", "one sample under each stack, or else the failures and disagreements", sweep=True)
    show.add_argument("--sample", metavar="ID", help="its question and gold, and each stack's transcript and scores")
    show.add_argument("--stack", action="append", default=[], help="only this one, by its name or one of its options")
    show.add_argument("--failures", action="store_true", help="list only episodes with no answer or the worst score")
    show.add_argument("--disagreements", action="store_true", help="list only the samples where stacks disagree")
    show.add_argument("--full", action="store_true", help="cut no text and no list short, and show the first prompt")
    command("score", "score a sweep again, with no agent call", sweep=True)
    command("report", "rebuild a sweep's report, or make one over several; it calls no model", sweep=True)
    result_commands.add_commands(command)
    command("index", "index a corpus: corpus.path=..., or just the path; executor=ray spreads the work")
    export = command("export", "write a sweep's rankings as TREC runs", sweep=True)
    export.add_argument("--to", type=Path, help="the folder to write to (default: trec/ in the sweep's folder)")
    importing = command("import-mastif", "turn a MASTIF experiment file into a preset", overrides=False)
    importing.add_argument("file", type=Path)
    importing.add_argument("--to", type=Path, default=Path("imported"), help="a config folder (default: imported)")
    serve = command("serve", "serve a corpus's sites as pages, and over MCP, A2A, NLWeb and WebMCP")
    serve.add_argument("--host", default="127.0.0.1", help="any other needs a token in AGENTWEB_SERVE_TOKEN")
    serve.add_argument("--port", type=int, default=8700, help="0 picks a free one")
    serve.add_argument("--public-url", help="the address that clients use, if there is a proxy in front")
    serve.add_argument("--no-agents", action="store_true", help="search only, with no model")
    serve.add_argument("--rate", type=float, default=200, help="requests a second, in all (default: 200)")
    command("ui", "open the MLflow UI", overrides=False).add_argument("--port", type=int, default=5000)
    return parser, commands.choices


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser, commands = _parser()
    if words[:1] in (["-sc"], ["--shell-completion"]):
        words.insert(0, "run")
    if not words or words[0] not in commands:
        parser.parse_args(words or ["--help"])  # exits
    arguments = commands[words[0]].parse_intermixed_args(words[1:])
    _show_progress()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show must not end the run
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own pool keeps what it has freed
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start with it ignored
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with collecting_rarely():
            if words[0] in hydra_flags.COMMANDS and hydra_flags.asks_for_no_run(arguments):
                return hydra_flags.answer(arguments, commands[words[0]], commands)
            return _call(words[0], arguments)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains
        return 141
    except (UserError, OSError) as error:
        say(f"agentweb: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        say("\nStopped. Finished work is kept: the same command resumes.", file=sys.stderr)
        sys.stdout.flush()
        # All is closed by now. A framework's threads may still run, and would abort an orderly shutdown.
        os._exit(130)


def _call(command: str, arguments: argparse.Namespace) -> int:
    module = next(module for module, names in _COMMANDS.items() if command in names)
    function = "list_" if command == "list" else command.replace("-", "_")
    return int(getattr(import_module(f"agentweb.cli.{module}"), function)(arguments))


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps it to print above itself.
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        say(f"{label}{record.getMessage()}", file=sys.stderr)


def _show_progress() -> None:
    logger = logging.getLogger("agentweb")
    logger.handlers, logger.propagate = [_Stderr()], False
    logger.setLevel(logging.INFO)
