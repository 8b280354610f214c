"""Somebody else's MCP server, A2A agent, NLWeb site or WebMCP page."""

import os
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from agentweb.core.component import Settings, Variable, Words, as_list
from agentweb.core.errors import UserError
from agentweb.core.redaction import hide
from agentweb.core.secrets import REFERENCE, revealed
from agentweb.core.urls import check_url

ProtocolName = Literal["mcp", "a2a", "nlweb", "webmcp"]
ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,58}$")]


def _as_pairs(headers: Any) -> Any:
    return tuple(headers.items()) if isinstance(headers, dict) else headers


class Remote(Settings):
    """Its url, headers and command may refer to the environment, and are revealed only to connect."""

    protocol: ProtocolName = "mcp"
    url: str | None = None
    token_env: Variable | None = None
    """The variable that holds its bearer token."""
    headers: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_as_pairs)] = ()
    command: Words = ()
    """An MCP server to start for each episode, and talk to over stdio."""
    env: tuple[Variable, ...] = ()
    """Variables to pass on to it. It inherits little more than PATH and HOME."""
    files: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The files and folders that a command depends on. By default any file of the project."""
    shared: bool = False
    """Start it in the working folder itself, and not in the episode's copy."""
    tools: tuple[str, ...] = ()
    """Use only these of its tools."""
    name: ToolName | None = None
    """What the model calls its one tool."""
    prefix: ToolName | None = None
    """Put before the name of each of its tools."""
    timeout_s: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if bool(self.url) == bool(self.command) or (self.command and self.protocol != "mcp"):
            raise ValueError("give either a url or, for MCP, a command")
        if self.command and self.headers:
            raise ValueError("headers go with a url. Give a command its keys through env")
        if self.url:
            check_url(self.url)
        return self

    @property
    def label(self) -> str:
        """For messages and records. Not the arguments of a command, which may hold a secret."""
        return self.url or os.path.basename(self.command[0])

    def variables(self) -> dict[str, str]:
        names = [*self.env, self.token_env] if self.token_env else self.env
        for name in names:
            if not os.environ.get(name):
                raise UserError(f"{self.label} needs {name}, which is not set.")
        return {name: os.environ[name] for name in names}

    def revealed_headers(self) -> dict[str, str]:
        headers = revealed(dict(self.headers))
        passed_on = self.variables()
        if self.token_env:
            token = passed_on[self.token_env].strip()
            hide(token, f"[from {self.token_env}]")
            headers["Authorization"] = f"Bearer {token}"
        return headers

    def revealed_command(self) -> list[str]:
        is_one_variable = len(self.command) == 1 and REFERENCE.fullmatch(self.command[0])
        return shlex.split(revealed(self.command[0])) if is_one_variable else list(revealed(self.command))
