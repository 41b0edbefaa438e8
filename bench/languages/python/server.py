import socket
from typing import Annotated, Literal

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from pydantic import BaseModel, Field


class Address(BaseModel):
    street: str
    city: str
    country: Literal["DE", "FR", "US"]


class Customer(BaseModel):
    id: int = Field(ge=1)
    name: str = Field(min_length=1)
    address: Address


class Line(BaseModel):
    sku: str
    quantity: int = Field(ge=1)
    price: float = Field(ge=0)
    tags: list[str]


class Receipt(BaseModel):
    customer: int
    items: int
    total: float


class Row(BaseModel):
    id: int
    name: str
    city: str
    balance: float
    active: bool


class Table(BaseModel):
    rows: list[Row]


class Person(BaseModel):
    name: str


Number = Annotated[int, Field(ge=0)]


async def ask_who() -> Elicit[Person]:
    return Elicit("Who is there?", Person)


def build(catalog):
    server = MCPServer("python", log_level="WARNING")
    tables = [Table(**table) for table in catalog["tables"]]
    cancellations = 0
    # Handlers are async, since the SDK runs the others in a thread. A string would by default go out twice.
    text_tool = server.tool(structured_output=False)

    @text_tool
    async def echo(text: str) -> str:
        return text

    @server.tool()
    async def order(customer: Customer, lines: Annotated[list[Line], Field(min_length=1)]) -> Receipt:
        items = sum(line.quantity for line in lines)
        return Receipt(customer=customer.id, items=items, total=sum(line.quantity * line.price for line in lines))

    @text_tool
    async def page(number: Number) -> str:
        return catalog["pages"][number]

    @server.tool()
    async def table(number: Number) -> Table:
        return tables[number]

    @text_tool
    async def count(ctx: Context) -> str:
        for step in (1, 2, 3):
            await ctx.report_progress(step, 3)
        return "Counted"

    @text_tool
    async def hold(ctx: Context) -> str:
        nonlocal cancellations
        try:
            await ctx.report_progress(1, 3)
            await anyio.sleep_forever()
        except anyio.get_cancelled_exc_class():
            cancellations += 1
            raise

    @text_tool
    async def cancelled() -> str:
        return str(cancellations)

    @text_tool
    async def ask(who: Annotated[Person, Resolve(ask_who)]) -> str:
        return f"Hello, {who.name}"

    return server


async def serve(catalog, transport):
    server = build(catalog)
    if transport == "stdio":
        return await server.run_stdio_async()
    app = server.streamable_http_app(json_response=transport == "json")
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    await uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).serve([listener])
