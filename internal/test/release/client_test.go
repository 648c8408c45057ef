package release

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestPromisedPythonNames(t *testing.T) {
	need(t, exec.Command("python3", "-c", "import sys; assert sys.version_info >= (3, 10)").Run() == nil, "Python 3.10 or later is not installed")
	Hold(t, "promised/python.txt", listed(t, "clients/python", "python3", "tests/names.py"))
}

func TestPromisedTypeScriptNames(t *testing.T) {
	_, err := os.Stat(root + "/clients/typescript/node_modules/typescript")
	need(t, err == nil, "npm ci has not been run in clients/typescript")
	Hold(t, "promised/typescript.txt", listed(t, "clients/typescript", "node", "test/names.js"))
}

func listed(t *testing.T, dir string, words ...string) []string {
	return strings.Split(strings.TrimSpace(tool(t, dir, words...)), "\n")
}
