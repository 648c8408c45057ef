package mcp

import (
	"context"
	"maps"
	"strings"
	"sync"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
)

// A catalog holds the tools that the server has listed since it last changed them.
type catalog struct {
	mu      sync.Mutex
	tools   map[string]toolrule.Tool
	edition int
	whole   bool // the last page is among them
	checked sync.Once
}

func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tools, c.whole = map[string]toolrule.Tool{}, false
	c.edition++
}

func (c *catalog) lookup(name string) (t toolrule.Tool, edition int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tools[name], c.edition
}

// learn reads a page of tools. It caches them unless the server has announced a
// change since the page was asked for.
func (c *catalog) learn(page object, edition int) map[string]toolrule.Tool {
	tools := map[string]toolrule.Tool{}
	for _, entry := range page.List("tools") {
		t := toolrule.ReadTool(jsonval.AsObject(entry))
		tools[t.Name] = t
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if edition == c.edition {
		maps.Copy(c.tools, tools)
		c.whole = c.whole || len(tools) > 0 && page.Text("nextCursor") == ""
	}
	return tools
}

// describe finds a tool's hints and schemas, and asks the server if the client has not.
func (p *proxy) describe(ctx context.Context, name string, params object) toolrule.Tool {
	t, edition := p.catalog.lookup(name)
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	for ask := (object{}); !t.Listed; {
		out := p.ask(ctx, methodList, ask, params)
		page := jsonval.AsObject(out.result)
		if t = p.catalog.learn(page, edition)[name]; !t.Listed && page.Text("nextCursor") == "" {
			return toolrule.Tool{Name: name, Unreachable: out.lost != nil || out.proof != noProof || jsonval.AsObject(out.fault).Is("code", "-32603")}
		} else if !t.Listed && ctx.Err() != nil {
			return toolrule.Tool{Name: name, Unreachable: true}
		}
		ask = ask.With("cursor", page.Get("nextCursor"))
	}
	return t
}

// lists reports whether the server has a tool.
func (p *proxy) lists(ctx context.Context, name string, params object) bool {
	p.catalog.mu.Lock()
	listed, whole := p.catalog.tools[name].Listed, p.catalog.whole
	p.catalog.mu.Unlock()
	return listed || !whole && p.describe(ctx, name, params).Listed
}

// listTools relays the list, with what the guard adds to the schemas, and its own tool.
func (p *proxy) listTools(r *request) reply {
	_, edition := p.catalog.lookup("")
	out := p.exchange(r, ownRequest(r.method, r.params), nil)
	page := jsonval.AsObject(out.result)
	entries := page.List("tools")
	if entries == nil {
		return out
	}
	tools, last := p.catalog.learn(page, edition), page.Text("nextCursor") == ""
	if last && len(entries) > 0 && !jsonval.AsObject(r.params).Has("cursor") {
		p.catalog.checked.Do(func() {
			if unused := p.Rules.Unused(tools); len(unused) > 0 {
				p.Warn("the rules name tools that the server does not list: %s", strings.Join(unused, ", "))
			}
			for _, t := range tools {
				if doubt, _ := p.Rules.Fit(t); doubt != nil {
					p.Warn("%v", doubt)
				}
			}
		})
	}
	for i, raw := range entries {
		entries[i] = p.guardedEntry(raw)
	}
	if p.Ledger && last && !tools[ledgerTool].Listed {
		entries = append(entries, jsonval.Encode(ledgerEntry))
	}
	out.result = jsonval.Encode(page.With("tools", entries))
	return out
}

func (p *proxy) guardedEntry(raw []byte) []byte {
	entry := jsonval.AsObject(raw)
	t := toolrule.ReadTool(entry)
	mode, _ := p.Rules.Mode(t)
	if mode == toolrule.Pass || t.Input == nil {
		return raw
	}
	if entry = entry.With("inputSchema", p.Rules.Input(t)); mode == toolrule.Once && t.Output != nil {
		entry = entry.With("outputSchema", outputSchema(t))
	}
	return jsonval.Encode(entry)
}
