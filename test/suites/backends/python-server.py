"""python python-server.py 1|2: a server on the Python SDK's FastMCP, which its version 2 calls MCPServer."""

import sys
from typing import Optional

from pydantic import BaseModel

if sys.argv[1] == "1":
    from mcp.server.fastmcp import Context, FastMCP, Image
else:
    from mcp.server.mcpserver import Context, Image
    from mcp.server.mcpserver import MCPServer as FastMCP

server = FastMCP("python", log_level="CRITICAL")


class Line(BaseModel):
    sku: str
    count: int = 1


class Order(BaseModel):
    lines: list[Line]
    note: Optional[str] = None


@server.tool()
def add(a: int, b: int = 1) -> int:
    return a + b


@server.tool()
def greet(name: str = None) -> str:
    """Its schema says "string", with the default null."""
    return f"Hello, {name}"


@server.tool()
def double(order: Order) -> Order:
    return Order(lines=order.lines * 2, note=order.note)


@server.tool()
def picture() -> Image:
    return Image(data=bytes(range(256)) * 6000, format="png")


@server.tool()
def fail() -> str:
    raise ValueError("Out of stock")


@server.tool()
async def count(to: int, ctx: Context) -> str:
    for step in range(1, to + 1):
        await ctx.report_progress(step, to)
    return "Counted"


@server.resource("notes://{name}")
def note(name: str) -> str:
    return f"A note on {name}"


@server.resource("notes://index/all")
def index() -> bytes:
    return b"\x00\xff"


@server.prompt()
def review(code: str) -> str:
    return f"Review {code}"


server.run()
