package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type message struct {
	Text string `json:"text"`
}

type document struct {
	Number int `json:"number"`
}

type order struct {
	Customer struct {
		ID      int    `json:"id"`
		Name    string `json:"name"`
		Address struct {
			Street  string `json:"street"`
			City    string `json:"city"`
			Country string `json:"country"`
		} `json:"address"`
	} `json:"customer"`
	Lines []struct {
		SKU      string   `json:"sku"`
		Quantity int      `json:"quantity"`
		Price    float64  `json:"price"`
		Tags     []string `json:"tags"`
	} `json:"lines"`
}

type receipt struct {
	Customer int     `json:"customer"`
	Items    int     `json:"items"`
	Total    float64 `json:"total"`
}

type table struct {
	Rows []struct {
		ID      int     `json:"id"`
		Name    string  `json:"name"`
		City    string  `json:"city"`
		Balance float64 `json:"balance"`
		Active  bool    `json:"active"`
	} `json:"rows"`
}

type (
	request = *mcp.CallToolRequest
	result  = *mcp.CallToolResult
)

func text(content string) (result, any, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: content}}}, nil, nil
}

func report(ctx context.Context, call request, step float64) {
	check(call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
		ProgressToken: call.Params.GetProgressToken(), Progress: step, Total: 3,
	}))
}

func newServer() *mcp.Server {
	server := mcp.NewServer(info, nil)
	schemas := catalog.Schemas
	var cancelled atomic.Int32

	mcp.AddTool(server, &mcp.Tool{Name: "echo", InputSchema: schemas["text"]},
		func(_ context.Context, _ request, in message) (result, any, error) { return text(in.Text) })
	mcp.AddTool(server, &mcp.Tool{Name: "order", InputSchema: schemas["order"], OutputSchema: schemas["receipt"]},
		func(_ context.Context, _ request, in order) (result, receipt, error) {
			out := receipt{Customer: in.Customer.ID}
			for _, line := range in.Lines {
				out.Items += line.Quantity
				out.Total += float64(line.Quantity) * line.Price
			}
			return nil, out, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "page", InputSchema: schemas["document"]},
		func(_ context.Context, _ request, in document) (result, any, error) {
			return text(catalog.Pages[in.Number])
		})
	mcp.AddTool(server, &mcp.Tool{Name: "table", InputSchema: schemas["document"], OutputSchema: schemas["table"]},
		func(_ context.Context, _ request, in document) (result, table, error) {
			return nil, catalog.Tables[in.Number], nil
		})

	mcp.AddTool(server, &mcp.Tool{Name: "count"}, func(ctx context.Context, call request, _ any) (result, any, error) {
		for step := 1.0; step <= 3; step++ {
			report(ctx, call, step)
		}
		return text("Counted")
	})
	mcp.AddTool(server, &mcp.Tool{Name: "hold"}, func(ctx context.Context, call request, _ any) (result, any, error) {
		report(ctx, call, 1)
		<-ctx.Done()
		cancelled.Add(1)
		return nil, nil, ctx.Err()
	})
	mcp.AddTool(server, &mcp.Tool{Name: "cancelled"}, func(context.Context, request, any) (result, any, error) {
		return text(fmt.Sprint(cancelled.Load()))
	})
	mcp.AddTool(server, &mcp.Tool{Name: "ask"}, func(_ context.Context, call request, _ any) (result, any, error) {
		if answer, ok := call.Params.InputResponses["who"].(*mcp.ElicitResult); ok {
			return text(fmt.Sprint("Hello, ", answer.Content["name"]))
		}
		question := &mcp.ElicitParams{Message: "Who is there?", RequestedSchema: schemas["person"]}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"who": question}}, nil, nil
	})
	return server
}

func serve(revision, transport string) {
	server := newServer()
	if transport == "stdio" {
		check(server.Run(context.Background(), &mcp.StdioTransport{}))
		return
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                    revision == modern,
		JSONResponse:                 transport == "json",
		PropagateRequestCancellation: true,
	})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Printf("http://%s/mcp\n", listener.Addr())
	check(http.Serve(listener, handler))
}
