package service

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/receipt"
)

// An agent framework's tools are guarded by the MCP proxy's rules. The caller sends those
// with each request and the service applies them, so a call has one name by either way in.

// A toolCall is the body of each of these routes. Only the first two members are always needed.
type toolCall struct {
	Rules     string          `json:"rules"`
	Tool      json.RawMessage `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Tools     []string        `json:"tools"`

	Agent   string          `json:"agent_id"`
	Scope   string          `json:"scope"`
	Context receipt.Context `json:"context"`
	Mandate string          `json:"mandate_id"`
	WaitMS  int64           `json:"wait_ms"`
	LeaseMS *int64          `json:"lease_ms"`
	Secret  string          `json:"secret"`

	AgentSignature *receipt.AgentSignature `json:"agent_signature"`

	Text    string `json:"text"`
	IsError bool   `json:"is_error"`
}

// toolGuards keeps a guard for each agent and set of rules, since one remembers the
// calls that await approval. To forget one costs at most another approval.
type toolGuards struct {
	mu     sync.Mutex
	guards map[string]*toolrule.Guard
}

const (
	maxToolGuards = 64
	maxToolRules  = 256 << 10
)

func (t *toolGuards) of(log *chain.Log, agent, text string) (*toolrule.Guard, error) {
	key := agent + canon.Sum([]byte(text))
	t.mu.Lock()
	guard := t.guards[key]
	t.mu.Unlock()
	if guard != nil {
		return guard, nil
	}
	rules, err := readToolRules(text)
	if err != nil {
		return nil, api.BadRequest("rules: %v", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.guards == nil || len(t.guards) >= maxToolGuards {
		t.guards = map[string]*toolrule.Guard{}
	}
	t.guards[key] = cmp.Or(t.guards[key], &toolrule.Guard{Log: log, Rules: rules})
	return t.guards[key], nil
}

// readToolRules never takes the text for a path: the caller may not read the service's files.
func readToolRules(text string) (toolrule.Rules, error) {
	switch {
	case text == "stripe":
		return toolrule.Load("stripe")
	case len(text) > maxToolRules:
		return toolrule.Rules{}, errors.New("they are past the limit of 256 KiB")
	}
	return toolrule.Parse([]byte(text))
}

func (c *call) readToolCall() (sent toolCall, guard *toolrule.Guard, tool toolrule.Tool, err error) {
	if err = c.read(&sent); err == nil {
		sent.Agent, err = c.claimant(sent.Agent)
	}
	if err != nil {
		return sent, nil, tool, err
	}
	if tool = toolrule.ReadTool(jsonval.AsObject(sent.Tool)); tool.Name == "" {
		return sent, nil, tool, api.BadRequest("at $.tool: must be an object with a name")
	}
	guard, err = c.server.toolGuards.of(c.server.Log, sent.Agent, sent.Rules)
	return sent, guard, tool, err
}

// call works out which action it is. Its error is a *toolrule.Refusal if the arguments are at fault.
func (sent *toolCall) call(guard *toolrule.Guard, tool toolrule.Tool, actor string) (*toolrule.Call, error) {
	claim := api.Claim{Agent: sent.Agent, Scope: sent.Scope, Context: sent.Context, Mandate: sent.Mandate,
		WaitMS: sent.WaitMS, LeaseMS: sent.LeaseMS, Secret: sent.Secret, Actor: actor, AgentSignature: sent.AgentSignature}
	base, err := claim.Intent()
	if err != nil {
		return nil, err
	}
	read, err := (&toolrule.Guard{Log: guard.Log, Rules: guard.Rules, Base: chain.Intent(base)}).Read(tool, sent.Arguments)
	if err == nil && read.Mode == toolrule.Pass {
		err = api.BadRequest("the tool %.80q passes: it is neither claimed nor recorded", tool.Name)
	}
	return read, err
}

// describeTool says whether a tool is guarded, and which schema the model should see.
func (c *call) describeTool() error {
	sent, guard, tool, err := c.readToolCall()
	if err != nil {
		return err
	}
	mode, err := guard.Rules.Mode(tool)
	if doubt, _ := guard.Rules.Fit(tool); err == nil {
		err = doubt
	}
	if err == nil && sent.Tools != nil {
		err = guard.CheckName(c.ctx, tool, func(name string) bool { return slices.Contains(sent.Tools, name) })
	}
	if err != nil {
		return api.BadRequest("%v", err)
	}
	return c.ok(struct {
		Mode  string          `json:"mode"`
		Input json.RawMessage `json:"input_schema"`
	}{mode, jsonval.Encode(guard.Rules.Input(tool))}, nil)
}

func (c *call) claimTool() error {
	sent, guard, tool, err := c.readToolCall()
	if err != nil {
		return err
	}
	type members chain.Answer // without its MarshalJSON, which respells a result
	var out struct {
		members
		Exact     []byte          `json:"result_base64,omitzero"`
		Arguments json.RawMessage `json:"arguments,omitzero"`
		Note      string          `json:"note,omitzero"`
		Trial     bool            `json:"trial,omitzero"`
	}
	out.Trial = c.trial()
	var answer chain.Answer
	read, err := sent.call(guard, tool, c.Actor(""))
	if err == nil {
		err = c.leaveToGateway(&receipt.Intent{Type: read.Intent.Type, Scope: read.Intent.Scope})
	}
	if err == nil {
		read.Intent.Mandate = cmp.Or(c.Ended, read.Intent.Mandate)
		answer, err = guard.Claim(c.ctx, read)
	}
	out.members, out.Exact, c.ref = members(answer), answer.Result, answer.Ref
	status := http.StatusConflict
	switch refusal, refused := errors.AsType[*toolrule.Refusal](err); {
	case refused && refusal.Cause != nil:
		return refusal.Cause
	case refused:
		if out.Note = refusal.Text; out.Status != refusal.Status || out.Status == "" { // the rules refused it, not the log
			out.members = members{Status: cmp.Or(refusal.Status, chain.Denied), Ref: refusal.Ref, Code: "bad_call", Reason: refusal.Text}
		}
	case err != nil:
		return err
	case answer.Status == chain.Skip:
		out.Note = guard.ReplayNote(c.ctx, read, answer)
	default:
		if status, out.Arguments = http.StatusOK, jsonval.Encode(read.Arguments(answer)); read.Clamped(answer) {
			out.Note = read.ClampNote(answer)
		}
	}
	c.server.meters.claims.WithLabelValues(string(out.Status)).Inc()
	return c.json(status, &out)
}

// sortTool says what a tool's reply proves. It stores nothing.
func (c *call) sortTool() error {
	sent, guard, tool, err := c.readToolCall()
	if err != nil {
		return err
	}
	read, err := sent.call(guard, tool, "")
	if err != nil {
		return api.BadRequest("%v", err)
	}
	if err := guard.Recall(c.ctx, read); err != nil {
		return err
	}
	return c.sendSorted(read.Sort(toolrule.Reply{Text: sent.Text, IsError: sent.IsError, Data: jsonval.AsObject([]byte(sent.Text))}))
}
