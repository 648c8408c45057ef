package mcp

import (
	"bytes"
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

const (
	modePass   = "pass"   // neither claimed nor recorded
	modeAlways = "always" // claimed and recorded, as a new action each time
	modeOnce   = "once"   // a retry gets the recorded result

	anyTool  = "*"
	maxRules = 1 << 20
)

//go:embed stripe.json
var stripeRules []byte

// Rules override the server's hints, tool by tool. The zero value has none.
type Rules struct {
	Tools map[string]rule
}

type rule struct {
	Mode        string `json:"mode"`
	ClosedWorld *bool  `json:"closed_world"`
	Repeat      *bool  `json:"repeat"`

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
}

type patterns []*regexp.Regexp

func (list patterns) match(s string) bool {
	return slices.ContainsFunc(list, func(re *regexp.Regexp) bool { return re.MatchString(s) })
}

// LoadRules reads a file of rules. The name "stripe" gives those that are built in.
func LoadRules(path string) (Rules, error) {
	if strings.EqualFold(path, "stripe") {
		return parseRules(stripeRules)
	}
	data, err := text.ReadFile(path, maxRules)
	if err != nil {
		return Rules{}, err
	}
	rules, err := parseRules(data)
	if err != nil {
		return Rules{}, fmt.Errorf("%s: %w", path, err)
	}
	return rules, nil
}

func parseRules(data []byte) (Rules, error) {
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
	rules := Rules{Tools: map[string]rule{}}
	for _, name := range slices.Sorted(maps.Keys(file.Tools)) {
		var r rule
		err := decodeStrictly(file.Tools[name], &r)
		if r.Mode = strings.ToLower(strings.TrimSpace(r.Mode)); err == nil {
			err = r.check()
		}
		if err != nil {
			return Rules{}, fmt.Errorf("tool %.80q: %w", name, err)
		}
		rules.Tools[name] = r
	}
	return rules, nil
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
	case !slices.Contains([]string{"", modePass, modeAlways, modeOnce}, r.Mode):
		return fmt.Errorf("mode must be pass, always or once, not %.40q", r.Mode)
	case r.Mode != "" && r.Mode != modeOnce && r.needsOnce():
		return errors.New("a payment, an id or a key needs the mode once")
	case r.Mode == modePass && (r.Mandate != "" || r.Admission != ""):
		return errors.New("a tool that passes is under no mandate")
	case r.Repeat != nil && *r.Repeat && (r.Payment != nil || r.ID != ""):
		return errors.New("a call with a payment or an id cannot be repeated")
	case r.Args != nil && r.Ignore != nil:
		return errors.New("give args or ignore, not both")
	case strings.Contains(r.Admission, "."):
		return errors.New("admission must name an argument at the top level")
	}
	for _, list := range []patterns{r.Errors, r.Failed, r.Declined} {
		if slices.ContainsFunc(list, func(re *regexp.Regexp) bool { return re == nil || re.String() == "" }) {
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
	return r.Payment != nil || r.ID != "" || r.Key != "" || r.KeyMeta != ""
}

func (r *rule) repeatable() bool {
	return r.Mode == modeOnce && r.Payment == nil && r.ID == "" && (r.Repeat == nil || *r.Repeat)
}

// of returns a tool's rule, with what it leaves open filled in from the hints.
func (rules Rules) of(name string, t tool) *rule {
	r, ruled := rules.Tools[name]
	if !ruled {
		r, ruled = rules.Tools[anyTool]
	}
	if r.ClosedWorld == nil {
		r.ClosedWorld = &t.closedWorld
	}
	switch {
	case r.Mode != "":
	case t.readOnly && !ruled:
		r.Mode = modePass
	case (t.readOnly || t.idempotent && *r.ClosedWorld) && !r.needsOnce():
		r.Mode = modeAlways
	default:
		r.Mode = modeOnce
	}
	return &r
}

// A template is text in which {path} stands for an argument.
type template string

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

func (t *template) UnmarshalText(data []byte) error {
	if *t = template(data); len(data) == 0 || bytes.ContainsAny(placeholder.ReplaceAll(data, nil), "{}") {
		return fmt.Errorf("%.80q must be text, with braces only around an argument's name", data)
	}
	return nil
}

// argument returns the path if the template is one argument and nothing else.
func (t template) argument() string {
	if s := string(t); s != "" && placeholder.FindString(s) == s {
		return s[1 : len(s)-1]
	}
	return ""
}

// A filler fills templates from a call's arguments, and keeps the first error.
type filler struct {
	args object
	err  error
}

func (f *filler) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *filler) find(path string) json.RawMessage {
	value, err := f.args.Find(path)
	f.fail(err)
	return value
}

func (f *filler) fill(t template) string {
	return placeholder.ReplaceAllStringFunc(string(t), func(match string) string {
		path := template(match).argument()
		s, ok := jsonval.Scalar(f.find(path))
		if !ok {
			f.fail(fmt.Errorf("the argument %s is needed, as text or a number", path))
		}
		return s
	})
}
