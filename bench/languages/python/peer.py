"""A server and a client on the official Python SDK. ../README.md describes the command line."""

import json
import sys

import uvloop

role, revision, catalog_path, *rest = sys.argv[1:]
with open(catalog_path, encoding="utf-8") as file:
    catalog = json.load(file)

if role == "serve":
    from server import serve

    uvloop.run(serve(catalog, rest[0]))
else:
    from client import load, visit

    uvloop.run({"visit": visit, "load": load}[role](catalog, revision, rest))
