// Package toolrule guards a model's tool calls by a file of rules: which action a
// call is, what the tool is sent, what its reply proves, and what the model is told.
// It knows no transport. docs/agents/tool-rules.md describes the rules.
package toolrule

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
)

// The modes of a tool.
const (
	Pass   = "pass"   // neither claimed nor recorded
	Always = "always" // claimed and recorded, as a new action each time
	Once   = "once"   // a retry gets the recorded result
)

const (
	anyTool  = "*"
	maxRules = 1 << 20
)

//go:embed stripe.json
var stripeRules []byte

// Rules override the server's hints, tool by tool. The zero value has none.
type Rules struct {
	tools  map[string]rule
	stripe bool // they are the built-in ones, which stripe.go completes
}

type rule struct {
	Mode        string  `json:"mode"`
	ClosedWorld *bool   `json:"closed_world"`
	Repeat      *bool   `json:"repeat"`
	RepeatAfter *window `json:"repeat_after"`

	Args    []string     `json:"args"`
	Ignore  []string     `json:"ignore"`
	Type    template     `json:"type"`
	Scope   template     `json:"scope"`
	ID      template     `json:"id"`
	Payment *paymentRule `json:"payment"`

	Task      template `json:"task"`
	Mandate   template `json:"mandate"`
	Admission string   `json:"admission"`

	Key        string `json:"key"`
	KeyMeta    string `json:"key_meta"`
	ProviderID string `json:"provider_id"`

	Errors   patterns `json:"errors"`
	Failed   patterns `json:"failed"`
	Declined patterns `json:"declined"`

	countsExtras bool // it is new each time, or is named by what Stripe's API reads
}

type patterns []*regexp.Regexp

func (list patterns) match(s string) bool {
	return slices.ContainsFunc(list, func(re *regexp.Regexp) bool { return re.MatchString(s) })
}

// Load reads a file of rules. The name "stripe" gives those that are built in.
func Load(path string) (Rules, error) {
	if strings.EqualFold(path, "stripe") {
		rules, err := Parse(stripeRules)
		rules.stripe = true
		return rules, err
	}
	data, err := text.ReadFile(path, maxRules)
	if err != nil {
		return Rules{}, err
	}
	rules, err := Parse(data)
	if err != nil {
		return Rules{}, fmt.Errorf("%s: %w", path, err)
	}
	return rules, nil
}

// Parse reads rules from JSON.
func Parse(data []byte) (Rules, error) {
	var file struct {
		Tools map[string]json.RawMessage `json:"tools"`
	}
	if err := canon.Check(data, canon.MaxDepth); err != nil {
		return Rules{}, err
	}
	if err := decodeStrictly(data, &file); err != nil {
		return Rules{}, err
	}
	if file.Tools == nil {
		return Rules{}, errors.New(`the member "tools" is missing`)
	}
	rules := Rules{tools: map[string]rule{}}
	for _, name := range slices.Sorted(maps.Keys(file.Tools)) {
		var r rule
		err := cmp.Or(checkMembers("the rule", file.Tools[name]), decodeStrictly(file.Tools[name], &r))
		if r.Mode = strings.ToLower(strings.TrimSpace(r.Mode)); err == nil {
			err = r.check()
		}
		if err != nil {
			return Rules{}, fmt.Errorf("tool %.80q: %w", name, err)
		}
		rules.tools[name] = r
	}
	return rules, nil
}

// checkMembers refuses null, which encoding/json would read as if the member were
// left out: "decimals": null would turn dollars into cents.
func checkMembers(name string, value json.RawMessage) error {
	if jsonval.Absent(value) {
		return fmt.Errorf("%s cannot be null; give it a value, or leave it out", name)
	}
	for inner, part := range jsonval.Parts(value) {
		if err := checkMembers(cmp.Or(inner, "an item of "+name), part); err != nil {
			return err
		}
	}
	return nil
}

func decodeStrictly(data []byte, v any) error {
	members := jsonval.AsObject(data)
	for _, m := range members[:min(len(members), 32)] { // more cannot all be known
		if err := members.Exact(m.Name); err != nil {
			return fmt.Errorf("the member %.80q comes twice", m.Name)
		}
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	err := dec.Decode(v)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", strings.TrimSpace("the value "+mismatch.Field), mismatch.Value)
	} else if err != nil {
		return errors.New(strings.Replace(err.Error(), "json: unknown field", "unknown member", 1))
	}
	return nil
}

func (r *rule) check() error {
	switch {
	case !slices.Contains([]string{"", Pass, Always, Once}, r.Mode):
		return fmt.Errorf("mode must be pass, always or once, not %.40q", r.Mode)
	case r.Mode != "" && r.Mode != Once && r.needsOnce():
		return errors.New("a payment, an id, a key or repeat_after needs the mode once")
	case r.Mode == Pass && (r.Mandate != "" || r.Admission != ""):
		return errors.New("a tool that passes is under no mandate")
	case r.Repeat != nil && *r.Repeat && (r.Payment != nil || r.ID != ""):
		return errors.New("a call with a payment or an id cannot be repeated")
	case r.Args != nil && r.Ignore != nil:
		return errors.New("give args or ignore, not both")
	case strings.Contains(r.Admission, "."):
		return errors.New("admission must name an argument at the top level")
	}
	for _, list := range []patterns{r.Errors, r.Failed, r.Declined} {
		if slices.ContainsFunc(list, func(re *regexp.Regexp) bool { return re.String() == "" }) {
			return errors.New("a pattern is empty")
		}
	}
	for _, path := range slices.Concat(r.Args, r.Ignore, []string{r.Key, r.Admission, r.ProviderID}) {
		if strings.ContainsAny(path, "{}") {
			return fmt.Errorf("%.80q must be a name alone, without braces", path)
		}
	}
	if r.Payment == nil {
		return nil
	}
	if err := r.Payment.check(); err != nil || r.ID != "" || r.Args != nil || r.Ignore != nil {
		return err
	}
	return errors.New(`a payment needs "id", "args" or "ignore", or a model that rewords a call would pay again`)
}

func (r *rule) needsOnce() bool {
	return r.Payment != nil || r.ID != "" || r.Key != "" || r.KeyMeta != "" || r.RepeatAfter != nil
}

func (r *rule) repeatable() bool {
	return r.Mode == Once && r.Payment == nil && r.ID == "" && (r.Repeat == nil || *r.Repeat)
}

// of returns a tool's rule, with what it leaves open filled in from the hints.
func (rules Rules) of(t Tool) *rule {
	r, ruled := rules.tools[t.Name]
	if !ruled {
		r, ruled = rules.tools[anyTool]
	}
	if r.ClosedWorld == nil {
		r.ClosedWorld = &t.closedWorld
	}
	switch {
	case r.Mode != "":
	case t.readOnly && !ruled:
		r.Mode = Pass
	case (t.readOnly || t.idempotent && *r.ClosedWorld) && !r.needsOnce():
		r.Mode = Always
	default:
		r.Mode = Once
	}
	r.countsExtras = rules.stripe || r.Mode != Once
	return &r
}

// Mode says how a tool's calls are guarded. It refuses a name that is a rule's in
// another spelling, which a lax server might run without the rule.
func (rules Rules) Mode(t Tool) (string, error) {
	if _, ruled := rules.tools[t.Name]; !ruled && !t.Listed {
		for name := range rules.tools {
			if strings.EqualFold(name, strings.TrimSpace(t.Name)) {
				return "", fmt.Errorf("the tool's name must be spelled %q", name)
			}
		}
	}
	return rules.of(t).Mode, nil
}

// Unused returns the names in the rules that are not among the tools. A misspelt
// name would leave a payment without its rule.
func (rules Rules) Unused(tools map[string]Tool) []string {
	if rules.stripe { // they cover several versions of Stripe's server
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rules.tools)), func(name string) bool { return name == anyTool || tools[name].Listed })
}
