package toolrule

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A template is text in which {path} stands for an argument.
type template string

var placeholder = text.Pattern(`\{[^{}]+\}`)

func (t *template) UnmarshalText(data []byte) error {
	if *t = template(data); len(data) == 0 || bytes.ContainsAny(placeholder().ReplaceAll(data, nil), "{}") {
		return fmt.Errorf("%.80q must be text, with braces only around an argument's name", data)
	}
	return nil
}

// argument returns the path if the template is one argument and nothing else.
func (t template) argument() string {
	if s := string(t); s != "" && placeholder().FindString(s) == s {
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
	f.err = cmp.Or(f.err, err)
}

func (f *filler) find(path string) json.RawMessage {
	value, err := f.args.Find(path)
	f.fail(err)
	return value
}

func (f *filler) fill(t template) string {
	return placeholder().ReplaceAllStringFunc(string(t), func(match string) string {
		path := template(match).argument()
		s, ok := jsonval.Scalar(f.find(path))
		if !ok {
			f.fail(fmt.Errorf("the argument %s is needed, as text or a number", path))
		}
		return s
	})
}
