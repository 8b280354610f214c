"""The shop's actions as MCP tools, over stdio: `python mcp_server.py FOLDER`."""

import sys

from store import ACTIONS, Store

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:  # version 1 of the SDK has another name for it
    from mcp.server.fastmcp import FastMCP as MCPServer

store, server = Store(sys.argv[1]), MCPServer("shop", log_level="ERROR")
for name in ("look", "in_stock", "invoice", *ACTIONS):
    server.tool()(getattr(store, name))
server.run()
