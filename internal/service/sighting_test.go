package service

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// replace moves a log's folder aside, and another into its place. It returns where the first now is.
func (r *hostRig) replace(name, with string) string {
	aside := filepath.Join(r.TempDir(), name)
	must(r.T, errors.Join(os.Rename(r.path(name), aside), os.Rename(with, r.path(name))))
	return aside
}

func (r *hostRig) copyOf(name string) string {
	to := filepath.Join(r.TempDir(), name)
	must(r.T, os.CopyFS(to, os.DirFS(r.path(name))))
	return to
}

func TestARestartForgetsNoLog(t *testing.T) {
	r := newHostRig(t, "copied", "old", "renamed", "moved", "anew", "unset", "torn")
	twin, old, stale := r.copyOf("copied"), r.copyOf("old"), r.copyOf("moved")
	settings := filepath.Join(r.path("unset"), SettingsFile)
	must(t, os.WriteFile(settings, nil, 0o600))
	r.start(8)
	for _, name := range []string{"copied", "old", "renamed", "moved", "anew"} {
		r.claim(200, "PROCEED", name, "1")
	}
	r.stop()
	r.replace("old", old)
	must(t, errors.Join(os.Rename(twin, r.path("a-twin")), os.Rename(r.path("renamed"), r.path("renamed-2")), os.Remove(settings),
		os.RemoveAll(r.path("moved")), os.Rename(stale, r.path("moved-2")), os.RemoveAll(r.path("anew")), os.WriteFile(RecordOf(r.path("torn")), []byte("{}"), 0o600)))
	r.secrets["a-twin"], r.secrets["renamed-2"], r.secrets["moved-2"] = r.secrets["copied"], r.secrets["renamed"], r.secrets["moved"]
	r.add("anew")
	r.start(1)
	for name, status := range map[string]int{"a-twin": 503, "copied": 409, "old": 500, "renamed-2": 409, "moved-2": 500, "anew": 503, "unset": 503, "torn": 503} {
		r.claim(status, "", name, "1")
	}

	must(t, errors.Join(os.Remove(RecordOf(r.path("anew"))), os.WriteFile(settings, nil, 0o600)))
	for _, name := range []string{"anew", "unset"} {
		r.await(name, func() bool { status, _ := r.call(name, "GET /logs/"+name+"/health", ""); return status == 200 })
	}
}

func TestALongerBranchOfALogIsRefused(t *testing.T) {
	r := newHostRig(t, "acme")
	other := newHostRigIn(t)
	must(t, os.Rename(r.copyOf("acme"), other.path("acme")))
	other.secrets["acme"] = r.secrets["acme"]
	other.start(1)
	other.claim(200, "PROCEED", "acme", "2")
	other.claim(200, "PROCEED", "acme", "3")
	other.stop()
	r.start(1)
	r.claim(200, "PROCEED", "acme", "1")
	r.awaitRest()
	r.replace("acme", other.path("acme"))
	r.claim(500, "damaged", "acme", "1")
}

func TestARegisterThatCannotBeWrittenStopsNoLog(t *testing.T) {
	r := newHostRig(t, "acme")
	must(t, os.WriteFile(r.path(registerFolder), nil, 0o600))
	old := r.copyOf("acme")
	r.start(1)
	r.claim(200, "PROCEED", "acme", "1")
	r.awaitRest()
	r.replace("acme", old)
	r.claim(500, "damaged", "acme", "1")
}
