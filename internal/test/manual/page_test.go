//go:build unix

package manual

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

type page struct {
	path         string
	blocks       []block
	links, spans []passage
	anchors      map[string]bool
}

// A passage is a piece of a page, and the line where it starts.
type passage struct {
	text string
	line int
}

type block struct {
	passage
	language string
	lead     string            // the paragraph before it
	marks    map[string]string // from the comments before it
}

var (
	mark        = regexp.MustCompile(`(?s)<!--\s*([a-z ]+):\s*(.*?)\s*-->`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func readPage(path string) (*page, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	p := &page{path: path, anchors: map[string]bool{}}
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	line := 1
	return p, ast.Walk(tree, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		if node.Type() == ast.TypeBlock && node.Lines().Len() > 0 {
			line = 1 + bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, readBlock(node, string(node.Language(source)), line, source))
		case *ast.CodeBlock:
			p.blocks = append(p.blocks, readBlock(node, "", line, source))
		case *ast.CodeSpan:
			p.spans = append(p.spans, passage{plain(node, source), line})
		case *ast.Link:
			p.links = append(p.links, passage{string(node.Destination), line})
		case *ast.Image:
			p.links = append(p.links, passage{string(node.Destination), line})
		case *ast.Heading:
			p.addAnchor(plain(node, source))
		}
		return ast.WalkContinue, nil
	})
}

func readBlock(node ast.Node, language string, line int, source []byte) block {
	b := block{passage: passage{string(node.Lines().Value(source)), line}, language: language, marks: map[string]string{}}
	before := node.PreviousSibling()
	for ; before != nil && before.Kind() == ast.KindHTMLBlock; before = before.PreviousSibling() {
		for _, m := range mark.FindAllStringSubmatch(string(before.Lines().Value(source)), -1) {
			b.marks[m[1]] = strings.TrimSpace(m[2] + "\n" + b.marks[m[1]])
		}
	}
	if before != nil && (before.Kind() == ast.KindParagraph || before.Kind() == ast.KindTextBlock) {
		b.lead = plain(before, source)
	}
	return b
}

// plain is the text that a reader sees.
func plain(node ast.Node, source []byte) (seen string) {
	if t, ok := node.(*ast.Text); ok {
		seen = strings.ReplaceAll(string(t.Value(source)), "\n", " ")
		if t.SoftLineBreak() {
			seen += " "
		}
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		seen += plain(child, source)
	}
	return seen
}

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := name
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", name, n)
	}
	p.anchors[anchor] = true
}

func (p *page) name() string {
	name := strings.TrimPrefix(p.path, root+"/")
	if strings.HasPrefix(name, "docs/") {
		name = filepath.Base(name)
	}
	return strings.ReplaceAll(strings.TrimSuffix(name, ".md"), "/", "-")
}

func (p *page) fault(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s:%d: %w", strings.TrimPrefix(p.path, root+"/"), line, err)
}

func (p *page) checkLink(link string) error {
	to, err := url.Parse(link)
	if err != nil || to.IsAbs() {
		return err
	}
	path := p.path
	if to.Path != "" {
		path = filepath.Join(filepath.Dir(p.path), to.Path)
	}
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("the link %s leads to no file", link)
	}
	if to.Fragment == "" || filepath.Ext(path) != ".md" {
		return nil
	}
	target, err := readPage(path)
	if err == nil && !target.anchors[to.Fragment] {
		return fmt.Errorf("the link %s leads to no heading", link)
	}
	return err
}
