//go:build unix

package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	root, testdata, bin string
	files               []string // the repository's
	goEnv               []string // lets go find its caches under another HOME, and reuse what they hold
)

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "manual"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(bin) }()
	if err := prepare(); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func prepare() (err error) {
	if root, err = filepath.Abs("../../.."); err != nil {
		return err
	}
	testdata = filepath.Join(root, "internal/test/manual/testdata")
	if out, err := exec.Command("go", "build", "-o", bin, root+"/cmd/...").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			return err
		}
		goEnv = append(goEnv, name+"="+strings.TrimSpace(string(value)))
	}
	files, err = listFiles()
	return err
}

func listFiles() (paths []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			paths = append(paths, path)
		case path != root && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "dist", "bin"}, entry.Name())):
			return fs.SkipDir
		}
		return nil
	})
	return paths, err
}

func TestPages(t *testing.T) {
	// Go reuses a passing result until a folder or file that the test itself read has changed.
	paths, err := listFiles()
	if err != nil || !slices.Contains(paths, root+"/README.md") {
		t.Fatal("found no README.md:", err)
	}
	for _, path := range paths {
		if filepath.Ext(path) != ".md" {
			continue
		}
		p, err := readPage(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(p.name(), func(t *testing.T) {
			t.Parallel()
			if testing.Short() && p.checkText() == nil {
				t.Skip("its text is sound; running its examples is too long for -short")
			}
			if err := p.check(t); errors.Is(err, errMissing) {
				t.Skip(err)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

// checkText checks all that needs no example to be run.
func (p *page) checkText() error {
	var faults []error
	for _, link := range p.links {
		faults = append(faults, p.fault(link.line, p.checkLink(link.text)))
	}
	for _, span := range p.spans {
		faults = append(faults, p.fault(span.line, p.checkSpan(span.text)))
	}
	for i, b := range p.blocks {
		faults = append(faults, p.fault(b.line, p.checkBlock(i)))
		if b.language == "sh" && !b.runs() {
			faults = append(faults, p.fault(b.line, checkScript(b.text)))
		}
	}
	return errors.Join(faults...)
}

func (p *page) check(t *testing.T) error {
	if err := p.checkText(); err != nil {
		return err
	}
	if _, err := exec.LookPath("bash"); err != nil {
		return fmt.Errorf("bash is %w", errMissing)
	}
	// Not t.TempDir: its name is too long for a socket's, and it fails if a dying process still writes there.
	state, err := os.MkdirTemp("", "page")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(state) }()
	return p.run(t.Context(), state)
}

func TestFaultsAreFound(t *testing.T) {
	sh := func(script string) string { return "~~~sh\n" + script + "\n~~~\n" }
	for name, c := range map[string]struct{ page, fault string }{
		"one shell":     {sh("a=1\ncat >f <<E\n$a\nE") + sh("echo x \\\n y\ncat f\necho z") + "~~~output\nx …\n…\nz\n~~~", ""},
		"server":        {sh("counterfoil init\ncounterfoil serve\ncounterfoil serve & # again\nlistening $PORT"), ""},
		"dead server":   {sh("counterfoil serve"), "stopped"},
		"failure":       {sh("true\nfalse\ntrue"), ":3: the shell stopped"},
		"in a list":     {sh("false && true\ntrue"), "stopped"},
		"in a pipe":     {sh("false | cat"), "stopped"},
		"in a loop":     {sh("for a in 1; do false; true; done"), "stopped"},
		"early exit":    {sh("exit 0"), "stopped"},
		"unfinished":    {sh("echo 'a"), "stopped"},
		"expected":      {sh("false # exits 1"), ""},
		"unexpected":    {sh("true # exits 1"), "not 1"},
		"output":        {sh("echo a; echo b") + "~~~output\na\n~~~", "real output"},
		"stray output":  {"~~~output\na\n~~~", "follows no block"},
		"host":          {sh("echo https://a.example"), "another host"},
		"swapped host":  {"<!-- before: swap a.example localhost -->\n" + sh("echo https://a.example"), ""},
		"after":         {"<!-- after: false -->\n" + sh("true"), "stopped"},
		"mark":          {"<!-- afterwards: false -->\n" + sh("true"), "unknown mark"},
		"missing":       {sh("needs COUNTERFOIL_NOTHING"), "is missing"},
		"file":          {"<!-- file: a.sh -->\n<!-- after: ./a.sh -->\n" + sh("#!/bin/sh\necho a") + "~~~output\na\n~~~", ""},
		"unused file":   {"<!-- file: a.py -->\n~~~python\n1\n~~~", "no later command"},
		"unrun":         {"~~~python\n1\n~~~", "nothing runs"},
		"excused":       {"Not run by the tests: it needs root.\n" + sh("false"), ""},
		"hidden excuse": {"<!-- Not run by the tests: it needs root. -->\n" + sh("false"), "stopped"},
		"excused flag":  {sh("# Not run by the tests: it needs root.\ncounterfoil init --nothing"), "no flag"},
		"false claim":   {"<!-- run by: internal/test/manual/page_test.go -->\n" + sh("true"), "neither holds"},
		"no example":    {"~~~go\nnothing()\n~~~", "no Example"},
		"link":          {"[a](b.md)", "no file"},
		"anchor":        {"# A `b`, c\n[a](#a-b-c) [b](#b)", "#b leads to no heading"},
		"command":       {"`counterfoil mandate nothing`", "no command nothing"},
		"flag":          {"`counterfoil init --amount 1`", "no flag --amount"},
		"lone flag":     {"`--amoun`", "the flag --amoun"},
		"lone flags":    {"`--amount` `--lost` `--signed-by`", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "page.md")
			if err := os.WriteFile(path, []byte(c.page), 0o600); err != nil {
				t.Fatal(err)
			}
			p, err := readPage(path)
			if err != nil {
				t.Fatal(err)
			}
			err = p.check(t)
			if errors.Is(err, errMissing) && name != "missing" {
				t.Skip(err)
			}
			if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %v, want %q", err, c.fault)
			}
		})
	}
}
