package layout

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/counterfoil/counterfoil/"

var quoted = regexp.MustCompile("`([a-z0-9/-]+)`")

// page returns the floor of each package that the page lists. Floors count from the top.
func page(t *testing.T) map[string]int {
	data, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(data), "\n## Every package\n")
	floors, floor := map[string]int{}, 0
	for line := range strings.Lines(table) {
		cells := strings.Split(line, "|")
		if len(cells) != 5 || !strings.HasPrefix(cells[2], " `") {
			continue
		}
		if strings.TrimSpace(cells[1]) != "" {
			floor++
		}
		for _, name := range quoted.FindAllStringSubmatch(cells[2], -1) {
			floors[name[1]] = floor
		}
	}
	return floors
}

func TestImportsPointDownThePage(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	floors := page(t)
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module)
		if floors[name] == 0 {
			t.Errorf("%s has no line in docs/architecture.md", name)
			continue
		}
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours && floors[imported] != 0 && floors[imported] < floors[name] {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	}
	for name := range floors {
		if _, err := os.Stat("../../../" + name); err != nil {
			t.Errorf("docs/architecture.md lists %s, which is gone", name)
		}
	}
}
