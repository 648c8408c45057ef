package release

import (
	"encoding/json"
	"flag"
	"go/constant"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/cli/version"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
)

var (
	keep      = flag.String("keep", "", "keep the files that this source writes, as those of this version")
	overwrite = flag.Bool("overwrite", false, "let -keep replace the files of a version")
)

const current = "v" + version.Number

// testKept opens the files of every version, and a set that this source has just written.
func testKept(t *testing.T) {
	home := filepath.Join("testdata", current)
	_, err := os.Stat(home)
	if *keep != "" && *keep != current {
		t.Fatalf("this source is %s, not %s; see internal/cli/version", current, *keep)
	} else if *keep != "" && err == nil && !*overwrite {
		t.Fatalf("%s is kept already; if it was never released, add OVERWRITE=yes", home)
	}
	var server *pgtest.Server
	if os.Getenv(pgtest.Variable) != "" || *keep != "" {
		need(t, os.Getenv(pgtest.Variable) != "", pgtest.Variable+" is not set")
		server = pgtest.New(t)
	}
	var fresh string
	if !testing.Short() {
		fresh = write(t, server)
	}
	passed := t.Run("fresh", func(t *testing.T) {
		need(t, fresh != "", "too long for -short")
		open(t, fresh, server, true)
	})
	if passed && *keep != "" {
		must(t, os.RemoveAll(home))
		must(t, os.CopyFS(home, os.DirFS(fresh)))
	}
	versions, _ := filepath.Glob("testdata/v*")
	for _, folder := range versions {
		t.Run(filepath.Base(folder), func(t *testing.T) { open(t, folder, server, folder == home) })
	}
	if !slices.Contains(versions, home) {
		t.Run(current, func(t *testing.T) { t.Skip("its files are not kept yet; run make keep VERSION=" + current) })
	}
}

// write returns a folder with the files that this source writes.
func write(t *testing.T, server *pgtest.Server) string {
	a, files := &author{desk: newDesk(t)}, &desk{T: t, dir: t.TempDir()}
	names := slices.Concat(written, a.host(server))
	a.tell()
	if server != nil {
		a.log = database(t, server)
		a.ok("restore log.backup")
		a.ok("lift --reason moved")
		a.write("postgres.sql", postgres(t, "pg_dump", "--no-owner", "--no-privileges", a.log))
		a.pack("state", "postgres-state.zip") // where its key went
		names = append(names, "postgres.sql", "postgres-state.zip")
	}
	for _, name := range names {
		files.write(name, a.read(name))
	}
	return files.dir
}

func database(t *testing.T, server *pgtest.Server) string {
	_, url, err := server.Database()
	must(t, err)
	return url
}

func postgres(t *testing.T, program string, args ...string) string {
	var said strings.Builder
	cmd := exec.Command(filepath.Join(os.Getenv(pgtest.Variable), program), args...)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &said)
	}
	return string(out)
}

// open does with a copy of a version's files what their owner would do after an upgrade.
func open(t *testing.T, files string, server *pgtest.Server, everyKind bool) {
	run := func(name string, test func(*reader)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &reader{desk: newDesk(t), version: filepath.Base(files), bodies: true}
			must(t, os.CopyFS(r.dir, os.DirFS(files)))
			must(t, json.Unmarshal([]byte(r.read("story.json")), &r.story))
			test(r)
		})
	}
	run("audits", func(r *reader) {
		if everyKind {
			r.wantEveryKind()
		}
		for _, line := range r.Audits {
			r.ok(line)
		}
		r.resume()
	})
	run("trial", (*reader).takeOver)
	run("logs", func(r *reader) { r.hostAgain(server) })
	run("members", (*reader).wantMembers)
	for _, name := range []string{"folder", "crashed"} {
		run(name, func(r *reader) {
			r.unpack(name+".zip", "log")
			r.goOn()
			r.serveAgain()
		})
	}
	run("backup", func(r *reader) {
		r.ok("restore log.backup --extends last.checkpoint")
		r.ok("lift --reason upgraded")
		r.goOn()
	})
	run("export", func(r *reader) {
		r.bodies = false
		r.ok("restore log.jsonl --key key.pem")
		r.ok("lift --reason upgraded")
		r.goOn()
	})
	run("postgres", func(r *reader) {
		need(r.T, server != nil, pgtest.Variable+" is not set")
		r.log = r.load(server, "postgres.sql")
		r.unpack("postgres-state.zip", "state")
		r.goOn()
	})
}

// A reader has a copy of a version's files.
type reader struct {
	*desk
	story
	version string // the name of their folder
	bodies  bool   // whether its log has them
}

// load returns the URL of a new database with what a dump holds.
func (r *reader) load(server *pgtest.Server, dump string) string {
	url := database(r.T, server)
	postgres(r.T, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file="+r.path(dump), url)
	return url
}

// wantEveryKind looks for each kind of receipt, and each member that came after version 1.
func (r *reader) wantEveryKind() {
	scope, export, kinds := load(r.T, module+"receipt")[0].Scope(), r.read("log.jsonl")+r.read("trial.jsonl"), 0
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && c.Type() == scope.Lookup("Kind").Type() {
			if kinds++; !strings.Contains(export, `"kind":"`+constant.StringVal(c.Val())+`"`) {
				r.Errorf("the log has no receipt of %s; add one to the story, and keep it under a new version", name)
			}
		}
		members, _ := scope.Lookup(name).Type().Underlying().(*types.Struct)
		for i := 0; members != nil && i < members.NumFields(); i++ {
			tag := reflect.StructTag(members.Tag(i))
			if member, _, _ := strings.Cut(tag.Get("json"), ","); tag.Get("since") != "" && !strings.Contains(export, `"`+member+`":`) {
				r.Errorf("the log has no receipt with the member %s; add one to the story", member)
			}
		}
	}
	if kinds == 0 {
		r.Error("package receipt has no kinds")
	}
}

// goOn checks the log, retries every call, adds to the log and verifies it.
func (r *reader) goOn() {
	r.ok("check --extends last.checkpoint")
	kept := r.read("log.jsonl")
	receipts := kept[:strings.LastIndex(kept, "\n{\"checkpoint\"")]
	if !strings.HasPrefix(r.ok("export"), receipts) {
		r.Error("the export does not start with the kept one's receipts")
	}
	r.retry(func(c call) bool { return c.Route == "" || c.Gateway != "" }, "")

	r.ok("settle " + r.OpenClaim + " --status succeeded --provider-id late")
	r.exits(80, r.OpenCall)
	for range 2 {
		if out := r.ok("run --agent jobs --type job.run --scope upgraded -- provider say:new"); out != "new\n" {
			r.Errorf("a new action gave %q", out)
		}
	}
	r.ok("check")
	r.ok("export --output later.jsonl")
	r.ok("counterfoil-verify later.jsonl --key log.pub --key rotated.pub --checkpoint last.checkpoint")
}

// retry makes calls again. Each must get its answer, and none may be authorized.
func (r *reader) retry(chosen func(call) bool, url string) {
	const authorization = `"kind":"authorization"`
	before := strings.Count(r.ok("export"), authorization)
	for _, c := range r.Calls {
		if !chosen(c) {
			continue
		}
		got := r.call(c, url)
		if r.bodies && !regexp.MustCompile(c.Answer).MatchString(got) || strings.Contains(got, erased) {
			r.Errorf("%s%s: got %.1000q, want %s", c.Line, c.Route, got, c.Answer)
		}
	}
	r.stopGateways()
	if now := strings.Count(r.ok("export"), authorization); now != before || before == 0 {
		r.Errorf("the retries took the log from %d authorizations to %d", before, now)
	}
}

// resume must go on from a saved state, or refuse it as another version's. It may never misread it.
func (r *reader) resume() {
	if r.Resume == "" {
		return
	}
	out, said, code := r.run(r.Resume, "")
	if mayRefuse := strings.HasPrefix(r.version, "v"); code != 0 && (!mayRefuse || code != 2 || !strings.Contains(said, "another version")) {
		r.Errorf("%s: exit code %d\n%s%s", r.Resume, code, out, said)
	}
}

// takeOver goes on from the trial log to a real one.
func (r *reader) takeOver() {
	if r.TrialCall.Line == "" {
		return
	}
	r.exits(3, "counterfoil-verify trial.jsonl --key trial.pub")
	r.unpack("trial.zip", "trial")
	r.ok("check --log trial")
	r.ok("init --from trial")
	if got := r.call(r.TrialCall, ""); !regexp.MustCompile(r.TrialCall.Answer).MatchString(got) {
		r.Errorf("%s: got %q after the trial", r.TrialCall.Line, got)
	}
}

// wantMembers holds what the programs print of a full log to the list of promised members.
func (r *reader) wantMembers() {
	list, err := os.ReadFile("promised/members.txt")
	must(r, err)
	r.unpack("folder.zip", "log")
	ref := r.member(r.exits(80, "claim --agent billing --type mail.send --scope forgotten"), "action_ref")
	const verify = " --json --key log.pub --key rotated.pub --witness witness.pub --tsa-root tsa-root.pem"
	for _, c := range [][2]string{
		{"approve", "approve --json"}, {"check", "check --json"}, {"claim", r.OpenCall}, {"list", "list --json"},
		{"mandate issue", "mandate issue --agent new --uses 1"}, {"mandate list", "mandate list --json"},
		{"reconcile", "reconcile --json --dry-run --provider bank --exec provider"}, {"record", "record billing --json"},
		{"show", "show --json " + ref}, {"show --envelope", "show --envelope " + ref}, {"status", "status --json"}, {"token list", "token list --json"},
		{"verify", "verify log.jsonl --strict --csv out.csv" + verify}, {"verify", "counterfoil-verify log.jsonl --checkpoint early.checkpoint" + verify},
		{"verify", "counterfoil-verify packet.json --json --key log.pub --cosigner other.pub"},
	} {
		var printed any
		out, said, _ := r.run(c[1], "")
		if err := json.Unmarshal([]byte(out), &printed); err != nil {
			r.Fatalf("%s: %v\n%s", c[1], err, said)
		}
		wantListed(r.T, strings.Split(string(list), "\n"), c[0]+" $", printed)
	}
}

// serveAgain uses the tokens, and the record of notifications, in the log's folder.
func (r *reader) serveAgain() {
	ref := r.member(r.ok("claim --agent jobs --type job.run --scope lapsed --lease 1ms"), "action_ref")
	url, notified, stop := r.serve()
	r.retry(func(c call) bool { return c.Route != "" && c.Gateway == "" }, url)
	r.write("agent.token", r.read("revoked.token"))
	if got := r.call(call{Route: "/v1/claims", Input: "{}"}, url); !strings.HasSuffix(got, "401") {
		r.Errorf("a revoked token got %s", got)
	}
	var events string
	for !strings.Contains(events, ref) {
		events += r.await(notified)
	}
	stop(os.Interrupt)
	for len(notified) > 0 {
		events += <-notified
	}
	if strings.Contains(events, r.Notified) {
		r.Errorf("the notification %s came again", r.Notified)
	}
}
