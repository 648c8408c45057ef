package canon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooDeep is wrapped by the error for JSON that nests past the limit.
var ErrTooDeep = errors.New("nested too deep")

// Check refuses broken JSON, and JSON whose meaning RFC 8785 would change: two
// different texts would otherwise share a digest. The error names the value.
func Check(data []byte, maxDepth int) error { return check(data, maxDepth, checkNumber) }

func check(data []byte, maxDepth int, number func(literal string) error) error {
	d := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		var err error
		if d.PeekKind() != '0' {
			_, err = d.ReadToken()
		} else if literal, readErr := d.ReadValue(); readErr != nil {
			err = readErr
		} else if err := number(string(literal)); err != nil {
			return fmt.Errorf("at %s: %w", pathOf(d, d.StackPointer()), err)
		}
		switch depth := d.StackDepth(); {
		case depth > maxDepth:
			return fmt.Errorf("%w: the limit is %d levels", ErrTooDeep, maxDepth)
		case err != nil || depth == 0 && len(bytes.TrimLeft(data[d.InputOffset():], space)) > 0:
			return explain(data, d, err)
		case depth == 0:
			return nil
		}
	}
}

const space = " \t\r\n"

// explain says why d stopped with err. encoding/json judges syntax alone, so a text
// that it takes has a repeated name or broken Unicode.
func explain(data []byte, d *jsontext.Decoder, err error) error {
	if len(bytes.TrimLeft(data, space)) == 0 {
		return errors.New("not valid JSON: it is empty")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return fmt.Errorf("not valid JSON at byte %d: %w", syntax.Offset, syntax)
	}
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	problem := "broken Unicode (half of a surrogate pair)"
	if errors.Is(err, jsontext.ErrDuplicateName) {
		problem = "duplicate member"
	} else if !utf8.Valid(data) {
		problem = "broken Unicode (not UTF-8)"
	}
	return fmt.Errorf("at %s: %s", pathOf(d, fault.JSONPointer), problem)
}

// pathOf spells the place of a value within d's open containers as $.items[2].name.
func pathOf(d *jsontext.Decoder, at jsontext.Pointer) string {
	path, depth := "$", 0
	for step := range at.Tokens() {
		depth++
		kind, _ := d.StackIndex(min(depth, d.StackDepth()))
		switch quoted := fmt.Sprintf("%.64q", step); {
		case kind == '[':
			path += "[" + step + "]"
		case step != "" && quoted == `"`+step+`"` && !strings.ContainsAny(step, ".[ "):
			path += "." + step
		default:
			path += "[" + quoted + "]"
		}
	}
	return path
}
