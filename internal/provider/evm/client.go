// Package evm reads and writes an EVM chain over JSON-RPC. An answer that is
// absent or malformed is an error, never a zero.
package evm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/counterfoil/counterfoil/internal/system/endpoint"
)

const maxReply = 64 << 20 // a full block, in hex

// ErrNotFound means that the node answered null. It may only be behind, or have pruned it.
var ErrNotFound = errors.New("the node does not have it")

// A Client calls one node. Its errors hold no part of the URL but the host.
type Client struct{ node endpoint.Endpoint }

// NewClient checks a URL, and contacts nothing.
func NewClient(url string) (*Client, error) {
	node, err := endpoint.Parse(url)
	if err != nil {
		return nil, err
	}
	return &Client{node}, nil
}

// Call decodes a method's result into result. If that is nil, any result will do.
func (c *Client) Call(ctx context.Context, result any, method string, params ...any) error {
	if err := c.call(ctx, result, method, params); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

func (c *Client) call(ctx context.Context, result any, method string, params []any) error {
	request, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": append([]any{}, params...)})
	if err != nil {
		return err
	}
	status, body, err := c.node.Post(ctx, "", "application/json", request, maxReply)
	if err != nil {
		return err
	}
	var reply struct {
		Result json.RawMessage
		Error  *struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		}
	}
	switch err := json.Unmarshal(body, &reply); {
	case err == nil && reply.Error != nil:
		return fmt.Errorf("the node says %q (code %d)", c.node.Quote(reply.Error.Message), reply.Error.Code)
	case err != nil || status != http.StatusOK || reply.Result == nil:
		return fmt.Errorf("no JSON-RPC answer: HTTP %d, %q", status, c.node.Quote(string(body[:min(len(body), 16<<10)])))
	case result == nil:
		return nil
	case string(reply.Result) == "null":
		return ErrNotFound
	}
	if err := json.Unmarshal(reply.Result, result); err != nil {
		return fmt.Errorf("the answer cannot be read: %s", c.node.Quote(err.Error()))
	}
	return nil
}
