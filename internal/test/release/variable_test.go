package release

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// Some variables belong to no flag: those that hold a secret, and those that run sets.
func TestPromisedVariables(t *testing.T) {
	const format = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	quoted := regexp.MustCompile(`"((?:COUNTERFOIL|STRIPE)_[A-Z0-9_]*[A-Z0-9])["=]`)
	var names []string
	for path := range strings.Lines(goList(t, "-deps", "-f", format, "./cmd/...")) {
		if path = strings.TrimSpace(path); path != "" {
			source, err := os.ReadFile(path)
			must(t, err)
			for _, found := range quoted.FindAllSubmatch(source, -1) {
				names = append(names, string(found[1]))
			}
		}
	}
	Hold(t, "promised/variables.txt", names)
}
