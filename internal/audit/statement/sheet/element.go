package sheet

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// These bound the memory that any XML can take. The largest real element is a bank's
// entry for a batch of some thousand payments.
const (
	maxDepth        = 64
	maxToken        = 1 << 20
	maxElementBytes = 16 << 20
	maxElementParts = 250_000
)

var errLongElement = errors.New("an XML element is past the limit of its size or depth")

// An element is a piece of XML, without its namespaces. A nil one is empty.
type element struct {
	name     string
	attrs    []xml.Attr
	content  []byte
	children []*element
}

// all returns the elements at a path such as "NtryDtls/TxDtls".
func (e *element) all(path string) (found []*element) {
	if e == nil {
		return nil
	}
	name, rest, deeper := strings.Cut(path, "/")
	for _, child := range e.children {
		if child.name == name && deeper {
			found = append(found, child.all(rest)...)
		} else if child.name == name {
			found = append(found, child)
		}
	}
	return found
}

// first returns the first element with text at any of the paths.
func (e *element) first(paths ...string) *element {
	for _, path := range paths {
		for _, found := range e.all(path) {
			if found.text() != "" {
				return found
			}
		}
	}
	return nil
}

func (e *element) text() string {
	if e == nil {
		return ""
	}
	return strings.TrimSpace(string(e.content))
}

func (e *element) attr(name string) string {
	if e != nil {
		if i := slices.IndexFunc(e.attrs, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
			return e.attrs[i].Value
		}
	}
	return ""
}

// eachElement calls fn with every outermost element that has one of the names. It
// holds only one of them in memory.
func eachElement(in io.Reader, fn func(*element) error, names ...string) error {
	limited := &io.LimitedReader{R: in}
	d := xml.NewDecoder(limited)
	d.CharsetReader = charset
	var open []*element
	var start int64
	for depth, parts := 0, 0; ; {
		if limited.N = maxToken; len(open) == 0 {
			start, parts = d.InputOffset(), 0
		}
		token, err := d.Token()
		switch {
		case limited.N == 0 || depth > maxDepth || parts > maxElementParts || d.InputOffset()-start > maxElementBytes:
			return errLongElement
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		switch last := len(open) - 1; t := token.(type) {
		case xml.StartElement:
			if depth, parts = depth+1, parts+1+len(t.Attr); last >= 0 || slices.Contains(names, t.Name.Local) {
				open = append(open, &element{name: t.Name.Local, attrs: t.Attr})
			}
		case xml.CharData:
			if last >= 0 {
				open[last].content = append(open[last].content, t...)
			}
		case xml.EndElement:
			if depth--; last > 0 {
				open[last-1].children = append(open[last-1].children, open[last])
			} else if last == 0 {
				if err := fn(open[0]); err != nil {
					return err
				}
			}
			open = open[:max(last, 0)]
		}
	}
}

func charset(name string, in io.Reader) (io.Reader, error) {
	switch strings.ToLower(name) {
	case "utf8", "utf-16", "utf-16le", "utf-16be", "us-ascii": // UTF-8 by now
		return in, nil
	case "iso-8859-1", "latin1", "windows-1252", "cp1252":
		return charmap.Windows1252.NewDecoder().Reader(in), nil
	case "iso-8859-15":
		return charmap.ISO8859_15.NewDecoder().Reader(in), nil
	}
	return nil, fmt.Errorf("save it as UTF-8, not %.32q", name)
}
