package toolrule

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A schema is the part of a JSON Schema that says which spellings of a value mean the same.
type schema struct {
	Ref      string          `json:"$ref"`
	Type     json.RawMessage `json:"type"`
	Nullable bool            `json:"nullable"`
	Default  json.RawMessage `json:"default"`

	Properties map[string]*schema `json:"properties"`
	Patterns   map[string]*schema `json:"patternProperties"`
	Others     others             `json:"additionalProperties"`
	Leading    []*schema          `json:"prefixItems"`
	Items      *schema            `json:"items"`

	AllOf []*schema `json:"allOf"`
	AnyOf []*schema `json:"anyOf"`
	OneOf []*schema `json:"oneOf"`
}

// others describes the members that an object's schema does not name.
type others struct {
	schema    *schema // nil if the schema is silent about them
	forbidden bool
}

func (o *others) UnmarshalJSON(data []byte) error {
	o.schema, o.forbidden = parseSchema(data), string(data) == "false"
	return nil
}

// parseSchema reads what it can. A part that it cannot read allows anything, so
// the values under it count as they are written.
func parseSchema(data []byte) *schema {
	s := new(schema)
	_ = json.Unmarshal(data, s)
	return s
}

// kinds is a set of JSON's types.
type kinds uint8

const (
	kindNull kinds = 1 << iota
	kindBoolean
	kindNumber
	kindString
	kindArray
	kindObject
	anyKind = kindObject<<1 - 1
)

var kindNames = map[string]kinds{"null": kindNull, "boolean": kindBoolean, "integer": kindNumber,
	"number": kindNumber, "string": kindString, "array": kindArray, "object": kindObject}

func kindOf(value json.RawMessage) kinds {
	switch value[0] {
	case 'n':
		return kindNull
	case 't', 'f':
		return kindBoolean
	case '"':
		return kindString
	case '[':
		return kindArray
	case '{':
		return kindObject
	}
	return kindNumber
}

// A speller rewrites arguments in one spelling for all that the tool's schema reads alike.
type speller struct {
	source  json.RawMessage
	root    *schema
	targets map[string]*schema
	allowed map[*schema]kinds
	// explicit writes every default out. Otherwise a value that is the default is left out.
	explicit bool
	// onlyNamed leaves out the members about which the schema is silent.
	onlyNamed bool
}

func newSpeller(input object) *speller {
	source := jsonval.Encode(input)
	return &speller{source: source, root: parseSchema(source), targets: map[string]*schema{}, allowed: map[*schema]kinds{}}
}

// shortest returns the arguments without defaults, so that a new optional argument
// in the schema renames nothing.
func (sp *speller) shortest(args object) object {
	sp.explicit, sp.onlyNamed = false, false
	return sp.members(sp.applying(sp.root, kindObject, nil), args)
}

// named is shortest without the members about which the schema is silent.
func (sp *speller) named(args object) object {
	sp.explicit, sp.onlyNamed = false, true
	return sp.members(sp.applying(sp.root, kindObject, nil), args)
}

// fullest returns the arguments with every default, for templates to draw on.
func (sp *speller) fullest(args object) object {
	sp.explicit = true
	return sp.members(sp.applying(sp.root, kindObject, nil), args)
}

// conjuncts returns the schemas that s includes by $ref and allOf.
func (sp *speller) conjuncts(s *schema) []*schema {
	pointer, local := strings.CutPrefix(s.Ref, "#")
	if !local {
		return s.AllOf
	}
	if sp.targets[pointer] == nil {
		target := sp.source
		for _, step := range strings.Split(pointer, "/")[1:] {
			target = jsonval.AsObject(target).Get(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
		}
		sp.targets[pointer] = parseSchema(target)
	}
	return append(slices.Clip(s.AllOf), sp.targets[pointer])
}

// allows returns the types of value that s may accept.
func (sp *speller) allows(s *schema) kinds {
	if known, ok := sp.allowed[s]; ok {
		return known
	} else if s == nil {
		return anyKind
	}
	sp.allowed[s] = anyKind // a schema may refer to itself
	var set kinds
	for name, kind := range kindNames {
		if bytes.Contains(s.Type, []byte(`"`+name+`"`)) {
			set |= kind
		}
	}
	if set == 0 {
		set = anyKind
	}
	for _, part := range sp.conjuncts(s) {
		set &= sp.allows(part)
	}
	if branches := slices.Concat(s.AnyOf, s.OneOf); len(branches) > 0 {
		var union kinds
		for _, branch := range branches {
			union |= sp.allows(branch)
		}
		set &= union
	}
	if s.Nullable {
		set |= kindNull
	}
	sp.allowed[s] = set
	return set
}

// applying adds to list the schemas that certainly describe a value of that kind.
// Where several branches of a union could, none is taken.
func (sp *speller) applying(s *schema, kind kinds, list []*schema) []*schema {
	if s == nil || slices.Contains(list, s) {
		return list
	}
	list = append(list, s)
	for _, part := range sp.conjuncts(s) {
		list = sp.applying(part, kind, list)
	}
	fitting := slices.DeleteFunc(slices.Concat(s.AnyOf, s.OneOf), func(branch *schema) bool { return sp.allows(branch)&kind == 0 })
	if len(fitting) == 1 {
		list = sp.applying(fitting[0], kind, list)
	}
	return list
}

// fallback returns the value that s gives an argument that is left out, or nil.
func (sp *speller) fallback(s *schema) json.RawMessage {
	for _, part := range sp.applying(s, anyKind&^kindNull, nil) {
		if part.Default != nil {
			return part.Default
		}
	}
	return nil
}

func (sp *speller) value(s *schema, value json.RawMessage) json.RawMessage {
	value = convert(value, sp.allows(s))
	switch kind := kindOf(value); {
	case kind == kindNumber:
		return json.RawMessage(trimZeros(string(value)))
	case kind == kindObject && (s != nil || sp.explicit):
		return jsonval.Encode(sp.members(sp.applying(s, kind, nil), jsonval.AsObject(value)))
	case kind == kindArray && s != nil:
		schemas, items := sp.applying(s, kind, nil), []json.RawMessage{}
		for _, item := range jsonval.Parts(value) {
			items = append(items, sp.value(itemSchema(schemas, len(items)), item))
		}
		return jsonval.Encode(items)
	}
	return value
}

func (sp *speller) members(schemas []*schema, given object) (spelled object) {
	for _, m := range given {
		if !sp.explicit && sp.forbids(schemas, m.Name) {
			continue
		}
		s := memberSchema(schemas, m.Name)
		value, fallback := sp.value(s, m.Value), sp.fallback(s)
		// A null that the schema allows may mean "clear it", and so it counts.
		unset := kindOf(value) == kindNull && sp.allows(s)&kindNull == 0
		if !unset && (sp.explicit || !equal(fallback, value) && !equal(fallback, m.Value)) {
			spelled = append(spelled, jsonval.Member{Name: m.Name, Value: value})
		}
	}
	if !sp.explicit {
		return spelled
	}
	for _, s := range schemas {
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if fallback := sp.fallback(s.Properties[name]); fallback != nil && spelled.Get(name) == nil {
				spelled = append(spelled, jsonval.Member{Name: name, Value: json.RawMessage(trimZeros(string(fallback)))})
			}
		}
	}
	return spelled
}

// forbids reports whether an object may have no such member. A server then drops the
// member or refuses the call, so it cannot make a different action. A schema that
// names no member at all is more likely a generator's way to write any object.
func (sp *speller) forbids(schemas []*schema, name string) (closed bool) {
	for _, s := range schemas {
		if _, named := s.Properties[name]; named || s.Patterns != nil || sp.onlyNamed && s.Others.schema != nil && !s.Others.forbidden {
			return false
		}
		closed = closed || (s.Others.forbidden || sp.onlyNamed) && len(s.Properties) > 0
	}
	return closed
}

func memberSchema(schemas []*schema, name string) (other *schema) {
	for _, s := range schemas {
		if named := s.Properties[name]; named != nil {
			return named
		} else if other == nil && s.Patterns == nil {
			other = s.Others.schema
		}
	}
	return other
}

func itemSchema(schemas []*schema, i int) *schema {
	for _, s := range schemas {
		if i < len(s.Leading) {
			return s.Leading[i]
		} else if s.Items != nil {
			return s.Items
		}
	}
	return nil
}

// convert returns a value of the wrong type as a lenient server reads it: "2" for
// an integer is 2, and 2 for a string is "2". A strict server refuses such a call,
// so either way it cannot be a different action.
func convert(value json.RawMessage, allowed kinds) json.RawMessage {
	kind := kindOf(value)
	if allowed&kind != 0 {
		return value
	} else if kind == kindNumber && allowed&kindString != 0 {
		return jsonval.Encode(string(value))
	}
	var text string
	_ = json.Unmarshal(value, &text)
	inner := json.RawMessage(strings.TrimSpace(text))
	if lower := bytes.ToLower(inner); string(lower) == "true" || string(lower) == "false" {
		inner = lower
	}
	if canon.Check(inner, canon.MaxDepth) != nil || allowed&kindOf(inner) == 0 || kindOf(inner) == kindNumber && !fitsDouble(string(inner)) {
		return value
	}
	return inner
}

// fitsDouble reports whether a digest, which reads numbers as doubles, keeps every digit.
func fitsDouble(number string) bool {
	n, err := strconv.ParseFloat(number, 64)
	return err == nil && math.Abs(n) < 1<<53 && strconv.FormatFloat(n, 'f', -1, 64) == trimZeros(number)
}

var withFraction = text.Pattern(`^-?[0-9]+\.[0-9]+$`)

// trimZeros writes 7.0 as 7, so that both fill a template alike. An integer that is
// too large for a digest keeps its point.
func trimZeros(number string) string {
	const safeDigits = 15
	if !withFraction().MatchString(number) || strings.IndexByte(number, '.') > safeDigits {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

func equal(a, b json.RawMessage) bool {
	if a == nil {
		return false
	}
	x, errA := receipt.Digest(a) // which refuses a number that it would round
	y, errB := receipt.Digest(b)
	return errA == nil && errB == nil && x == y
}
