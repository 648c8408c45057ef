package auditor_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

// ref returns what the command prints, or "" if it finds the tuple out of its domain.
func ref(t *testing.T, tuple string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tuple.json")
	if err := os.WriteFile(path, []byte(tuple), 0o600); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	app := &cli.App{Name: "counterfoil", Writer: &stdout, ErrWriter: &stderr, Commands: []*cli.Command{auditor.Ref()}}
	code := shell.Run(app, append([]string{"counterfoil", "ref", path}, flags...))
	if refused := strings.Contains(stderr.String(), "OUT_OF_PROFILE_DOMAIN: "); refused != (code == 2) || refused != (stdout.Len() == 0) {
		t.Errorf("%s: exit %d, stdout %q, stderr %q", tuple, code, &stdout, &stderr)
	}
	return strings.TrimSuffix(stdout.String(), "\n")
}

func TestRef(t *testing.T) {
	const (
		tuple = `{"action_type":"charge","agent_id":"billing","scope":"order-7","timestamp":"2026-05-23T00:00:00.000Z"}`
		want  = "0d816e05dddd6df4eaa7ce96d70e271d87d8d315823389d86b13f57238452bb2" // by sha256sum
		stamp = `"timestamp":"2026-05-23T00:00:00.000Z"`
	)
	edit := func(old, with string) string { return strings.Replace(tuple, old, with, 1) }
	if got := ref(t, "\ufeff"+edit(",", " ,\r\n")); got != want {
		t.Errorf("got %s", got)
	}
	for _, bad := range []string{"", "null", "[]", edit("{", `{"scope":"x",`), edit("{", `{"more":"x",`),
		edit("scope", "Scope"), edit(`"order-7"`, "null"), edit(`"order-7"`, "7"), edit(".000", ""), edit("05-23", "02-30")} {
		if got := ref(t, bad, "--lenient"); got != "" {
			t.Errorf("%s gave %s", bad, got)
		}
	}
	for _, bad := range []string{stamp, `"timestamp_ms":"1"`, `"timestamp_ms":1.5`, `"timestamp_ms":-1`, `"timestamp_ms":null`, `"timestamp_ms":1,` + stamp} {
		if got := ref(t, edit(stamp, bad), "--profile", "timestamp-ms"); got != "" {
			t.Errorf("%s gave %s", bad, got)
		}
	}
}

func TestPublishedActionRefs(t *testing.T) {
	dir := os.Getenv("COUNTERFOIL_VECTORS")
	if dir == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "action-refs.jsonl"))
	if err != nil || len(data) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for line := range bytes.Lines(data) {
		var v struct {
			Name, Profile string
			Tuple         json.RawMessage
			Ref           string `json:"action_ref"`
			WrongClaim    string `json:"wrong_claim"`
			LenientOnly   bool   `json:"lenient_only"`
		}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		got := ref(t, string(v.Tuple), "--profile", v.Profile)
		if v.LenientOnly {
			if got != "" {
				t.Errorf("%s passed without --lenient", v.Name)
			}
			got = ref(t, string(v.Tuple), "--profile", v.Profile, "--lenient")
		}
		if got != v.Ref || v.WrongClaim != "" && got == strings.TrimPrefix(v.WrongClaim, "sha256:") {
			t.Errorf("%s: got %q, want %q", v.Name, got, v.Ref)
		}
	}
}
