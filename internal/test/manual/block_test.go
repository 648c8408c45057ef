//go:build unix

package manual

import (
	"errors"
	"fmt"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	notRun   = regexp.MustCompile(`(?i)not run by the tests[:,] \S+ \S+`)
	testFile = regexp.MustCompile(`_test\.go$|\.txtar$|(^|/)tests?/|^\.ci/(run$|check\.d/)`)
	data     = []string{"json", "jsonl", "text", "csv", "ini", "toml", "yaml"}
)

func (b block) firstLine() string {
	line, _, _ := strings.Cut(b.text, "\n")
	return line
}

func (b block) excused() bool { return notRun.MatchString(b.lead) || notRun.MatchString(b.firstLine()) }

// runs reports whether the page's own shell runs the block.
func (b block) runs() bool {
	return b.language == "sh" && !b.excused() && b.marks["run by"] == "" && b.marks["file"] == ""
}

// checkBlock fails unless something answers for the i-th block.
func (p *page) checkBlock(i int) error {
	b := p.blocks[i]
	for name := range b.marks {
		if !slices.Contains([]string{"before", "after", "file", "run by"}, name) {
			return fmt.Errorf("unknown mark %q", name)
		}
	}
	switch {
	case b.excused(), b.runs(), slices.Contains(data, b.language):
		return nil
	case b.marks["run by"] != "":
		return p.checkRunBy(i)
	case b.marks["file"] != "":
		for _, later := range p.blocks[i:] {
			commands := later.marks["before"] + later.marks["after"]
			if later.runs() {
				commands += later.text
			}
			if strings.Contains(commands, b.marks["file"]) {
				return nil
			}
		}
		return fmt.Errorf("no later command names %s", b.marks["file"])
	case b.language == "output":
		if i == 0 || !p.blocks[i-1].runs() && p.blocks[i-1].marks["after"] == "" {
			return errors.New("this output follows no block that runs")
		}
		return nil
	case b.language == "go":
		return checkExample(b.text)
	}
	return errors.New("nothing runs this block, and the reader is not told so; see internal/test/manual/doc.go")
}

func (p *page) checkRunBy(i int) error {
	b, path := p.blocks[i], p.blocks[i].marks["run by"]
	source, err := os.ReadFile(filepath.Join(root, path))
	if err != nil || !testFile.MatchString(path) {
		return fmt.Errorf("%s is not a test", path)
	}
	test := string(source)
	// A test that reads the page takes the first block in a language, or finds one by its first line.
	first := i == slices.IndexFunc(p.blocks, func(other block) bool { return other.language == b.language })
	picks := first && strings.Contains(test, "```") && strings.Contains(test, b.language) || strings.Contains(test, b.firstLine())
	holds := isExcerpt(b.text, test) || b.language == "sh" && !slices.ContainsFunc(commands(b), func(c passage) bool {
		command, _, _ := strings.Cut(c.text, " # ")
		return !isExcerpt(command, test)
	})
	if holds || picks && strings.Contains(test, filepath.Base(p.path)) {
		return nil
	}
	return fmt.Errorf("%s neither holds these lines nor reads them from the page", path)
}

func checkExample(excerpt string) error {
	for _, path := range files {
		if !strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !strings.Contains(string(source), "\nfunc Example") {
			continue
		}
		set := token.NewFileSet()
		file, err := parser.ParseFile(set, path, source, parser.ParseComments)
		if err != nil {
			return err
		}
		for _, example := range doc.Examples(file) {
			code := source[set.Position(example.Code.Pos()).Offset:set.Position(example.Code.End()).Offset]
			if example.Output != "" && isExcerpt(excerpt, string(code)) {
				return nil
			}
		}
	}
	return errors.New("no Example with an Output comment holds these lines")
}

func isExcerpt(excerpt, source string) bool {
	return matches("// ...\n"+excerpt+"\n// ...", source, strings.NewReplacer(`// \.\.\.`+"\n", anyLines, `# \.\.\.`+"\n", anyLines))
}

func isOutput(shown, printed string) bool {
	return matches(shown, printed, strings.NewReplacer("\n…\n", "\n"+anyLines, "…", ".*"))
}

const anyLines = `(?:.*\n)*`

// matches compares two texts but for spacing and blank lines. Gaps rewrites the quoted pattern.
func matches(pattern, text string, gaps *strings.Replacer) bool {
	squeeze := func(text string) string {
		squeezed := "\n"
		for line := range strings.Lines(text) {
			if words := strings.Fields(line); len(words) > 0 {
				squeezed += strings.Join(words, " ") + "\n"
			}
		}
		return squeezed
	}
	return regexp.MustCompile("^" + gaps.Replace(regexp.QuoteMeta(squeeze(pattern))) + "$").MatchString(squeeze(text))
}
