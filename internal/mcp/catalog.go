package mcp

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// listWait bounds our own listing of the tools, all pages together.
const listWait = 10 * time.Second

// A tool is what the server says of one. The zero value has the protocol's
// defaults, which are the cautious ones.
type tool struct {
	listed                            bool
	readOnly, idempotent, closedWorld bool
	input                             object
	structured                        bool
}

func readTool(entry object) tool {
	hints := entry.Child("annotations")
	return tool{listed: true, input: entry.Child("inputSchema"), structured: entry.Has("outputSchema"),
		readOnly: hints.Is("readOnlyHint", "true"), idempotent: hints.Is("idempotentHint", "true"), closedWorld: hints.Is("openWorldHint", "false")}
}

// A catalog holds the tools that the server has listed since it last changed them.
type catalog struct {
	mu      sync.Mutex
	tools   map[string]tool
	edition int
	checked sync.Once
}

func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tools = nil
	c.edition++
}

func (c *catalog) lookup(name string) (t tool, edition int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tools[name], c.edition
}

// learn reads a page of tools. It caches them unless the server has announced a
// change since the page was asked for.
func (c *catalog) learn(page object, edition int) map[string]tool {
	tools := map[string]tool{}
	for _, entry := range page.List("tools") {
		entry := jsonval.AsObject(entry)
		tools[entry.Text("name")] = readTool(entry)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tools == nil {
		c.tools = map[string]tool{}
	}
	if edition == c.edition {
		maps.Copy(c.tools, tools)
	}
	return tools
}

// describe finds a tool's hints, and asks the server if the client has not.
func (p *proxy) describe(r *request, name string, params object) tool {
	t, edition := p.catalog.lookup(name)
	if t.listed {
		return t
	}
	ctx, cancel := context.WithTimeout(r.ctx, listWait)
	defer cancel()
	var ask object
	for _, m := range params.Child("_meta") {
		if stateless(params) && strings.HasPrefix(m.Name, "io.modelcontextprotocol/") {
			ask = withMeta(ask, m.Name, m.Value)
		}
	}
	for ctx.Err() == nil {
		page := jsonval.AsObject(p.exchange(&request{ctx: ctx, turn: turn{pass: func() {}}}, ownRequest(methodList, jsonval.Encode(ask)), nil).result)
		if t = p.catalog.learn(page, edition)[name]; t.listed || page.Text("nextCursor") == "" {
			break
		}
		ask = ask.With("cursor", page.Get("nextCursor"))
	}
	return t
}

// listTools relays the list, and adds to each schema the arguments that are ours:
// a model can give only what the schema has.
func (p *proxy) listTools(r *request) reply {
	_, edition := p.catalog.lookup("")
	out := p.exchange(r, ownRequest(r.Method, r.Params), nil)
	page := jsonval.AsObject(out.result)
	entries := page.List("tools")
	if len(entries) == 0 {
		return out
	}
	tools := p.catalog.learn(page, edition)
	if !page.Has("nextCursor") && !jsonval.AsObject(r.Params).Has("cursor") {
		p.catalog.checked.Do(func() { p.checkRules(tools) })
	}
	for i, raw := range entries {
		entry := jsonval.AsObject(raw)
		t := readTool(entry)
		if rule := p.Rules.of(entry.Text("name"), t); rule.Mode != modePass && t.input != nil {
			entries[i] = jsonval.Encode(entry.With("inputSchema", rule.schema(t.input)))
		}
	}
	return reply{result: jsonval.Encode(page.With("tools", entries))}
}

// checkRules catches a misspelt name, which would leave a payment without its rule.
func (p *proxy) checkRules(tools map[string]tool) {
	unused := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Rules.Tools)), func(name string) bool { return name == anyTool || tools[name].listed })
	if len(unused) > 0 {
		p.Warn("the rules name tools that the server does not list: %s", strings.Join(unused, ", "))
	}
}

func (r *rule) schema(input object) object {
	add := func(name, description string) {
		if properties := input.Child("properties"); !properties.Has(name) {
			input = input.With("properties", properties.With(name, object{}.With("type", "string").With("description", description)))
		}
	}
	if r.repeatable() {
		add(repeatArgument, "Leave this out, also when you retry. Only to do again, on purpose, what a reply said was already done: the action that the reply named.")
	}
	if r.Admission != "" {
		add(r.Admission, "The signed verdict that admits this action, as its issuer gave it.")
	}
	return input
}
