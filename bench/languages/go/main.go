// A server and a client on the official Go SDK. ../README.md describes the command line.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const modern = "2026-07-28"

var info = &mcp.Implementation{Name: "go", Version: "1.0.0"}

type sample struct {
	Arguments map[string]any
	Text      string
}

var catalog struct {
	Schemas map[string]*jsonschema.Schema
	Pages   []string
	Tables  []table
	Samples map[string][]sample
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	role, revision, rest := os.Args[1], os.Args[2], os.Args[4:]
	check(json.Unmarshal(must(os.ReadFile(os.Args[3])), &catalog))
	switch role {
	case "serve":
		serve(revision, rest[0])
	case "visit":
		visit(revision, rest)
	case "load":
		load(revision, rest)
	}
}
