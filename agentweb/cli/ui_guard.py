"""What stands before MLflow's UI, which has no login of its own: a proxy that wants a token, as Jupyter does."""

import asyncio
import hmac
from collections.abc import Callable
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

_NOT_PASSED_ON = {"connection", "content-length", "transfer-encoding", "keep-alive", "cookie", "authorization"}
_NOT_PASSED_ON |= {"host", "origin", "upgrade"}
_MOST_BYTES = 1 << 30


class Guard:
    def __init__(self, token: str, port: int, mlflow: aiohttp.ClientSession) -> None:
        self._token, self._mlflow = token, mlflow
        self._cookie = f"agentweb-ui-{port}"  # a browser sends one host's cookies to all its ports

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if self._is_right(request.query.get("token")) and request.path == "/":
            welcome = web.Response(status=302, headers={"Location": "/"})  # the browser keeps what follows the #
            welcome.set_cookie(self._cookie, self._token, httponly=True, samesite="Lax")
            return welcome
        if request.path != "/health" and not self._is_the_user(request):
            return web.Response(status=403, text="Open the link, with its token, that agentweb ui has printed.\n")
        return await self._pass_on(request)

    def _is_the_user(self, request: web.Request) -> bool:
        bearer = request.headers.get("Authorization", "").partition(" ")[2]
        if self._is_right(bearer) or self._is_right(request.query.get("token")):
            return True
        # Another page may lead the browser here, but must not act with its cookie.
        own_origin = f"http://{request.host}"
        is_own_page = request.headers.get("Origin", own_origin) == own_origin
        return is_own_page and self._is_right(request.cookies.get(self._cookie))

    def _is_right(self, token: str | None) -> bool:
        return hmac.compare_digest((token or "").encode(errors="replace"), self._token.encode())

    async def _pass_on(self, request: web.Request) -> web.StreamResponse:
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _NOT_PASSED_ON}
        url = URL(f"http://localhost{request.rel_url.without_query_params('token')}", encoded=True)
        body = await request.read() or None
        try:
            async with self._mlflow.request(
                request.method, url, headers=headers, data=body, allow_redirects=False
            ) as reply:
                kept = [(name, value) for name, value in reply.headers.items() if name.lower() not in _NOT_PASSED_ON]
                response = web.StreamResponse(status=reply.status, headers=kept)
                await response.prepare(request)
                async for piece in reply.content.iter_any():
                    await response.write(piece)
                return response
        except aiohttp.ClientConnectorError:
            return web.Response(status=503, text="MLflow is starting.\n", headers={"Refresh": "2"})


async def guard_until(has_ended: Callable[[], bool], socket: Path, port: int, token: str) -> None:
    """MLflow listens on `socket`, in a folder that only this user can open."""
    connector, patience = aiohttp.UnixConnector(str(socket)), aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(
        connector=connector, timeout=patience, auto_decompress=False, skip_auto_headers=["Accept-Encoding"]
    ) as mlflow:
        app = web.Application(client_max_size=_MOST_BYTES)
        app.router.add_route("*", "/{path:.*}", Guard(token, port, mlflow).handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
            while not has_ended():
                await asyncio.sleep(0.2)
        finally:
            await runner.cleanup()
