import json
import os
import sys
import time

import anyio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.types import ElicitResult

MODERN = "2026-07-28"
PREFIX = os.environ.get("TOOL_PREFIX", "")


def connect(revision, target, **options):
    """The SDK's handshake always offers 2025-11-25."""
    command, *args = target
    server = command if command.startswith("http://") else stdio_client(StdioServerParameters(command=command, args=args))
    return Client(server, mode="auto" if revision == MODERN else "legacy", **options)


async def visit(catalog, revision, target):
    async def answer(context, question):
        return ElicitResult(action="accept", content={"name": "visitor"})

    send_report, reports = anyio.create_memory_object_stream(8)

    async def on_progress(progress, total, message):
        send_report.send_nowait(progress)

    async with connect(revision, target, elicitation_callback=answer) as client:

        async def call(name, arguments=None):
            return await client.call_tool(PREFIX + name, arguments or {}, progress_callback=on_progress)

        seen = {"revision": client.protocol_version, "tools": (await client.list_tools()).tools}
        for name, samples in catalog["samples"].items():
            seen[name] = await call(name, samples[0]["arguments"])
        seen["count"] = await call("count")
        seen["progress"] = [await reports.receive() for _ in range(3)]
        seen["ask"] = await call("ask")

        async with anyio.create_task_group() as held:
            held.start_soon(call, "hold")
            await reports.receive()
            held.cancel_scope.cancel()
        seen["cancelled"] = await call("cancelled")
        print(json.dumps(seen, default=lambda model: model.model_dump(mode="json", by_alias=True, exclude_none=True)))


async def load(catalog, revision, target):
    async def keep_calling(name, deadline):
        nonlocal calls
        samples = catalog["samples"][name]
        while time.monotonic() < deadline:
            calls += 1
            sample = samples[calls % len(samples)]
            result = await client.call_tool(name, sample["arguments"])
            assert result.content[0].text == sample["text"], "Wrong answer"

    async with connect(revision, target) as client:
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            name, lanes, milliseconds = line.split()
            calls = 0
            deadline = time.monotonic() + int(milliseconds) / 1000
            async with anyio.create_task_group() as group:
                for _ in range(int(lanes)):
                    group.start_soon(keep_calling, name, deadline)
            print(calls, flush=True)
