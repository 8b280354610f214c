"""A whole agent of your own: `answer` as a function, or, when this file is run, as an A2A agent.

It follows a rule where yours would call its own model.
"""

import sys

import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from shop import PRICES, price_of
from starlette.applications import Starlette


def answer(message: str) -> str:
    return next((price_of(product) for product in PRICES if product in message), "")


class Clerk(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        await event_queue.enqueue_event(helpers.new_text_message(answer(context.get_user_input())))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """It answers at once, so there is nothing to cancel."""


if __name__ == "__main__":
    port = int(sys.argv[1])
    interface = types.AgentInterface(
        url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0"
    )
    card = types.AgentCard(name="clerk", description="Knows the prices.", version="1", supported_interfaces=[interface])
    handler = DefaultRequestHandler(Clerk(), InMemoryTaskStore(), card)
    uvicorn.run(Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]), port=port)
