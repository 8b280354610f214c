"""One agent with the task's tools, and central search where the task has a corpus."""

from agentweb.core.agents import AgentSpec
from agentweb.core.interfaces import Runtime, World
from agentweb.core.samples import Brief, TaskInfo
from agentweb.strategies.base import NO_CENTRAL_SEARCH, UserAgentStrategy
from agentweb.strategies.search import index_service


class Classical(UserAgentStrategy):
    def unsupported(self, task: TaskInfo) -> str | None:
        return None if task.has_central_search else NO_CENTRAL_SEARCH

    async def whole_agent(self, brief: Brief, world: World, runtime: Runtime) -> AgentSpec:
        tools = (await runtime.connect(index_service(world.corpus, self.depth))).tools if world.corpus else ()
        return await self.user_agent(brief, world, runtime, tools)

    async def solve(self, brief: Brief, world: World, runtime: Runtime) -> str:
        return await runtime.run(await self.whole_agent(brief, world, runtime), brief.message)
