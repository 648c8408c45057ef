package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// .ci/check.d/90-install.sh builds the real packages, twice, and installs them.

func TestAnUnknownTargetBuildsNothing(t *testing.T) {
	out := filepath.Join(t.TempDir(), "dist")
	if err := release(out, []string{"linux/amd64", "linux/x86_64"}); err == nil || !strings.Contains(err.Error(), `"linux/x86_64"`) {
		t.Errorf("got %v", err)
	}
}

func TestPublishReplacesOnlyItsOwnFiles(t *testing.T) {
	out := t.TempDir()
	if err := os.WriteFile(filepath.Join(out, "counterfoil-notes"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"counterfoil-old", "counterfoil-new"} {
		if err := publish(out, []file{{name: name, data: []byte("abc")}}); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(out)
	if left, _ := filepath.Glob("*"); !slices.Equal(left, []string{checksums, "counterfoil-new", "counterfoil-notes"}) {
		t.Errorf("the folder holds %v", left)
	}
	const want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  counterfoil-new\n"
	if sums, err := os.ReadFile(checksums); string(sums) != want {
		t.Errorf("got %q, %v", sums, err)
	}
}
