"""Helpers that tests share."""

import asyncio
import contextlib
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from agentweb import UserError
from agentweb.environments.web.chromium import find_chromium
from agentweb.environments.web.settings import WebSettings
from agentweb.scoring.matching import grade
from agentweb.storage.journal import read_episodes
from tests import scripted_endpoint

ROOT = Path(__file__).parent.parent
STAND_IN_VLLM = f"[{sys.executable},{ROOT / 'tests/stand_in_vllm.py'}]"
AGENTWEB = [sys.executable, str(Path(sys.executable).with_name("agentweb"))]
PAGES = [
    ("bread", "food.example", "Knead the dough, let it rise, and bake the loaf in a hot oven."),
    ("soup", "food.example", "Simmer onions and carrots in broth for a warming soup."),
    ("tea", "food.example", "Steep green tea leaves for two minutes in hot water."),
    ("mars", "space.example", "Mars is the red planet, with two small moons."),
    ("comet", "space.example", "A comet grows a tail of gas as it nears the sun."),
    ("orbit", "space.example", "Satellites stay in orbit because they fall around the Earth."),
    ("tennis", "sport.example", "A tennis match is played with rackets over a net."),
    ("swim", "sport.example", "Front crawl is the fastest stroke in the swimming pool."),
    ("ski", "sport.example", "Skiers race down snowy slopes between gates."),
]
QUERIES = [("1", "how to bake bread", "bread"), ("2", "the red planet", "mars"), ("3", "racket games", "tennis")]


def _chromium():
    with contextlib.suppress(UserError):
        return find_chromium(WebSettings())


CHROMIUM = _chromium()
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium was not found")


def options(group):
    return sorted(path.stem for path in (ROOT / "conf" / group).glob("*.yaml"))


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public collection {name} is not in ../shared/data")
    return path


def write_jsonl(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def journalled(output_dir="outputs"):
    return [
        episode for path in sorted(Path(output_dir).glob("cells/*/episodes.jsonl")) for episode in read_episodes(path)
    ]


def only_cell(results):
    [cell] = results.summary["cells"]
    return cell


def command(*words, **options):
    return subprocess.run([*AGENTWEB, *words], capture_output=True, text=True, timeout=600, **options)


def export(name):
    """The exporter's last step, in this process, which then loads MLflow once for all tests."""
    from agentweb.experiment.mlflow_export import final
    from agentweb.experiment.mlflow_export.store import Store
    from agentweb.experiment.tracking import MLflow

    return final.export(Store(MLflow()), Path("outputs/sweeps", name).resolve())


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    pause_s = 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause_s := min(1.2 * pause_s, 0.3))  # looking takes CPU from what is awaited
    return value


def slim_environment(folder, extras="", *beside, source=None):
    """The programs of a new environment, which has agentweb-slim and the newest that fits of all else."""
    uv, slim = [sys.executable, "-m", "uv", "--quiet"], source or (ROOT / "slim").as_uri()
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    install = ["pip", "install", "--python", folder, "--refresh-package", "agentweb-slim"]
    subprocess.run([*uv, *install, f"agentweb-slim[{extras}] @ {slim}", *beside], check=True)
    return Path(folder, "bin").absolute()


def all_end(processes):
    def ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_for(lambda: all(map(ended, processes)), 30)


def call(name, arguments, **extra):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c", "type": "function", "function": function, **extra}],
    }


class ScriptedServer(scripted_endpoint.Endpoint):
    """The scripted endpoint, in a thread.

    `reply(request)` may return the assistant's text or message; `refuse(request)` a status and a message.
    """

    def __init__(self, *options, reply=None, refuse=None):
        super().__init__(scripted_endpoint.parse_args([str(option) for option in options]))
        self.reply, self.refuse, self.requests, self.heads = reply, refuse, [], []

    def script(self, request):
        given = self.reply(request) if self.reply else None
        if given is None:
            return super().script(request)
        return {"role": "assistant", "content": given} if isinstance(given, str) else given

    async def chat(self, body):
        self.requests.append(json.loads(body))
        if self.refuse and (refusal := self.refuse(self.requests[-1])):
            return refusal if isinstance(refusal, bytes) else scripted_endpoint.error(*refusal)
        return await super().chat(body)

    async def connection(self, reader, writer):
        read = reader.readuntil

        async def recorded(separator):
            self.heads.append((await read(separator)).decode())
            return self.heads[-1].encode()

        reader.readuntil = recorded
        await super().connection(reader, writer)

    def model(self, key="model"):
        """Overrides that make this server the model, or the judge."""
        return [f"{key}=endpoint", f"{key}.base_url={self.url}", f"{key}.name=scripted", f"{key}.backoff_s=0"]

    def __enter__(self):
        started = threading.Event()

        async def main():
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            server = await asyncio.start_server(self.connection, "127.0.0.1", self.options.port, backlog=4096)
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            started.set()
            await self._stop.wait()
            server.close()

        self._thread = threading.Thread(target=lambda: asyncio.run(main()), daemon=True)
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()


def is_correct(reply, gold, question=""):
    return grade(reply, gold, question).is_right
