package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func connect(revision string, target []string, options *mcp.ClientOptions) *mcp.ClientSession {
	var transport mcp.Transport = &mcp.CommandTransport{Command: exec.Command(target[0], target[1:]...)}
	if strings.HasPrefix(target[0], "http://") {
		// By default net/http keeps two idle connections to a host, and would open a new one for most calls.
		pool := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
		transport = &mcp.StreamableClientTransport{Endpoint: target[0], HTTPClient: pool}
	}
	pinned := &mcp.ClientSessionOptions{ProtocolVersion: revision}
	return must(mcp.NewClient(info, options).Connect(context.Background(), transport, pinned))
}

func textOf(answer result) string {
	return answer.Content[0].(*mcp.TextContent).Text
}

func visit(revision string, target []string) {
	ctx := context.Background()
	reports := make(chan float64, 8)
	session := connect(revision, target, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, notice *mcp.ProgressNotificationClientRequest) {
			reports <- notice.Params.Progress
		},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "visitor"}}, nil
		},
	})
	defer session.Close()
	call := func(ctx context.Context, name string, arguments map[string]any) (result, error) {
		params := &mcp.CallToolParams{Name: os.Getenv("TOOL_PREFIX") + name, Arguments: arguments}
		params.SetProgressToken(name)
		return session.CallTool(ctx, params)
	}
	none := map[string]any{}

	seen := map[string]any{"revision": session.InitializeResult().ProtocolVersion}
	seen["tools"] = must(session.ListTools(ctx, nil)).Tools
	for name, samples := range catalog.Samples {
		seen[name] = must(call(ctx, name, samples[0].Arguments))
	}
	seen["count"] = must(call(ctx, "count", none))
	seen["progress"] = []float64{<-reports, <-reports, <-reports}
	if revision >= "2025-06-18" {
		seen["ask"] = must(call(ctx, "ask", none))
	}

	held, cancel := context.WithCancel(ctx)
	go call(held, "hold", none)
	<-reports
	cancel()
	seen["cancelled"] = must(call(ctx, "cancelled", none))
	check(json.NewEncoder(os.Stdout).Encode(seen))
}

func load(revision string, target []string) {
	session := connect(revision, target, nil)
	defer session.Close()
	for {
		var name string
		var lanes, milliseconds int
		if _, err := fmt.Scan(&name, &lanes, &milliseconds); err != nil {
			return
		}
		samples := catalog.Samples[name]
		deadline := time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
		var calls atomic.Int64
		var group sync.WaitGroup
		for range lanes {
			group.Go(func() {
				for time.Now().Before(deadline) {
					sample := samples[int(calls.Add(1))%len(samples)]
					params := &mcp.CallToolParams{Name: name, Arguments: sample.Arguments}
					if textOf(must(session.CallTool(context.Background(), params))) != sample.Text {
						log.Fatal("Wrong answer")
					}
				}
			})
		}
		group.Wait()
		fmt.Println(calls.Load())
	}
}
