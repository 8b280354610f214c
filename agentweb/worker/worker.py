"""A worker: it builds stacks from specs, and runs episodes. It is never given gold, and writes nothing."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from agentweb import parts
from agentweb.core.corpus import Corpus, Encoders
from agentweb.core.data import Json, digest
from agentweb.core.errors import InfraError, UserError, describe
from agentweb.core.interfaces import OwnAgent, Task, Wire, World
from agentweb.core.samples import Sample
from agentweb.core.scenario import Scenario
from agentweb.core.secrets import hide_variables
from agentweb.core.trace import Episode
from agentweb.environments.built_in import WebStage
from agentweb.environments.web.settings import WebSettings
from agentweb.episode.run import prepare, run_episode
from agentweb.episode.runtime import Stack
from agentweb.frameworks.plain import Plain
from agentweb.models.gateway.reuser import Reuser
from agentweb.models.gateway.sender import Sender
from agentweb.models.limits import Limiters
from agentweb.models.reuse.store import LocalReplyStore, ReplyStore
from agentweb.models.reuse.timeline import retime
from agentweb.protocols.direct import Direct
from agentweb.system.user_code.file_use import FileUse, watching
from agentweb.system.user_code.loading import shared_use
from agentweb.system.user_code.working_copy import WorkingCopies
from agentweb.tasks.browsergym import BrowserGym
from agentweb.worker.app import AppStage
from agentweb.worker.browsergym import GymStage
from agentweb.worker.environment import UsersEnvironment
from agentweb.worker.other_python.interpreter import Interpreter
from agentweb.worker.other_python.parent import OtherWorker
from agentweb.worker.scenes import SetUp, set_up_all
from agentweb.worker.spec import StackSpec
from agentweb.worker.task_tools import TaskTools
from agentweb.worker.users_code import UsersCode
from agentweb.worker.warm_up import import_clients, warm_up


class Worker:
    def __init__(self, encoders: Encoders, limiters: Limiters | None = None) -> None:
        self._encoders = encoders
        self.sender = Sender(limiters)
        self._stacks: dict[str, tuple[Stack | str, float | None]] = {}
        self._corpora: dict[str, Corpus] = {}
        self._parts: dict[str, Any] = {}
        self._stages: dict[WebSettings, WebStage] = {}
        self._gyms: list[GymStage] = []
        self._wires: list[Wire] = []
        self._code: dict[str, UsersCode] = {}
        self._others: dict[Interpreter, OtherWorker] = {}
        self._elsewhere: dict[str, OtherWorker] = {}
        """By cell, for those that run in another interpreter."""

    async def prepare(self, specs: Mapping[str, StackSpec]) -> dict[str, str]:
        """Load now what would otherwise count towards the first episodes' time. Returns what failed, and why."""
        for cell, spec in specs.items():
            try:
                self.check(spec)
                if spec.interpreter:
                    await self._prepare_elsewhere(cell, spec, spec.interpreter)
                else:
                    self._stacks[cell] = await self._with_users_code(cell, spec), spec.timeout_s
            except Exception as error:  # one cell's failure spares the rest
                self._stacks[cell] = f"the cell could not be set up: {describe(error)}", None
        stacks = {cell: self._stacks[cell][0] for cell in specs if cell in self._stacks}
        return {cell: failure for cell, failure in stacks.items() if isinstance(failure, str)}

    def check(self, spec: StackSpec) -> None:
        """Raises if this worker must not take the cell."""

    async def _prepare_elsewhere(self, cell: str, spec: StackSpec, interpreter: Interpreter) -> None:
        self._take_in(spec)
        other = self._others.setdefault(interpreter, OtherWorker(interpreter, self._encoders, self.sender))
        await other.prepare(cell, spec)
        self._elsewhere[cell] = other

    async def load_frameworks(self, specs: Iterable[StackSpec]) -> None:
        for config in (one.configs["framework"] for one in specs if "framework" in one.configs and not one.interpreter):
            with suppress(Exception):  # `prepare` meets it again, and tells of it
                await self._part(config, "framework")

    async def run(self, cell: str, sample: Sample, trial: int) -> Episode:
        if cell in self._elsewhere:
            started_at = time.time()
            try:
                return await self._elsewhere[cell].run(cell, sample, trial)
            except (InfraError, UserError) as error:
                return lost_episode(sample, trial, f"the worker was lost: {error}", started_at)
        stack, timeout_s = self._stacks[cell]
        if isinstance(stack, str):
            return lost_episode(sample, trial, stack)
        code, project = self._code[cell], Path.cwd()
        use = FileUse() if code.has_python else None
        with watching(use):
            running = run_episode(stack, sample, trial, self.sender, timeout_s)
            episode = await asyncio.create_task(running)  # it sets context variables
        if use:
            episode.files = code.report(use, project)
        if self.sender.reuser:
            retime(episode)
        return episode

    async def close(self) -> None:
        await asyncio.gather(*(other.close() for other in self._others.values()))
        await asyncio.gather(*(part.stop_metering() for part in self._parts.values() if isinstance(part, OwnAgent)))
        await self.sender.close()
        await asyncio.gather(*(stage.close() for stage in self._stages.values()))
        await asyncio.gather(*(c.close() for c in self._corpora.values()), *(wire.close() for wire in self._wires))
        self._copies.close()
        for gym in self._gyms:
            gym.close()

    @cached_property
    def _copies(self) -> WorkingCopies:
        return WorkingCopies()

    async def _with_users_code(self, cell: str, spec: StackSpec) -> Stack:
        has_plug_ins = any(not config["_target_"].startswith("agentweb.") for config in spec.configs.values())
        use = FileUse() if has_plug_ins else None
        with watching(use):
            stack = await self.stack(spec)
        if use:
            shared_use(use)
        built = {"task": stack.task, "strategy": stack.strategy, "framework": stack.framework, "protocol": stack.wire}
        code = self._code[cell] = UsersCode(built, TaskTools(stack.task))
        return replace(stack, set_up=partial(code.set_up, self._copies)) if code.needs_set_up else stack

    def reply_store(self, path: Path) -> ReplyStore:
        return LocalReplyStore(path)

    def _take_in(self, spec: StackSpec) -> None:
        hide_variables(spec.variables() | spec.key_variables)
        if spec.replies and not self.sender.reuser:
            self.sender.reuser = Reuser(self.reply_store(spec.replies))

    async def stack(self, spec: StackSpec) -> Stack:
        self._take_in(spec)
        built = {key: await self._part(config, key) for key, config in spec.configs.items()}
        corpus, scenario = None, built.get("scenario", Scenario()).for_task(built["task"])
        if spec.built_corpus is not None:
            key = digest(spec.configs["corpus"], spec.built_corpus)
            if key not in self._corpora:
                self._corpora[key] = await built["corpus"].open(spec.built_corpus, self._encoders)
            corpus = scenario.opened(self._corpora[key])
        task = built["task"]
        tools = TaskTools(task)
        set_ups = await self._set_ups(task, tools, built.get("framework"))
        world = World(tools.services(), corpus, partial(set_up_all, set_ups) if set_ups else None)
        sites = corpus.sites.values() if corpus else ()
        if any(service.remote for service in world.services) or any(site.remotes for site in sites):
            import_clients()
        framework, wire = built.get("framework", Plain()), built.get("protocol", Direct())
        stack = Stack(task, built["strategy"], framework, wire, spec.endpoints, world, spec.seed, spec.key_variables)
        stack = replace(stack, scenario=scenario, templates=spec.templates)
        await prepare(stack, self.sender)
        return stack

    async def _set_ups(self, task: Task, tools: TaskTools, framework: object) -> list[SetUp]:
        set_ups: list[SetUp] = []
        if tools.on_the_web or tools.app or isinstance(task, BrowserGym):
            set_ups.append(await self._web_set_up(task, tools, framework))
        if task.environment:
            set_ups.append(UsersEnvironment(task.environment, tools.timeout_s, is_shared=task.environment_shared).scene)
        if type(task).scene is not Task.scene:
            set_ups.append(task.scene)
        return set_ups

    async def _web_set_up(self, task: Task, tools: TaskTools, framework: object) -> SetUp:
        if tools.web not in self._stages:
            self._stages[tools.web] = WebStage(tools.web)
        stage = self._stages[tools.web]
        if tools.app:
            app = AppStage(tools.app, stage, tools, framework)
            await app.prepare()
            return app.scene
        if isinstance(task, BrowserGym):
            self._gyms.append(gym := GymStage(task, stage, tools))
            await gym.prepare()
            return gym.scene
        await stage.prepare(tools.on_the_web)
        return lambda sample, cleanup: stage.scene(tools.on_the_web, tools.timeout_s, task.page(sample), cleanup)

    async def _part(self, config: Json, key: str) -> Any:
        # Cells share parts, except a strategy, which may keep what it has prepared.
        name = digest(config)
        if name not in self._parts or key == "strategy":
            part = parts.build(config, key)
            if key == "protocol":
                self._wires.append(part)
            await warm_up(part, key)
            self._parts[name] = part
        return self._parts[name]


def lost_episode(sample: Sample, trial: int, reason: str, started_at: float | None = None) -> Episode:
    began = started_at or time.time()
    return Episode(sample.key(trial), sample.id, trial, sample.input, "infra_error", began, error=reason)
