package differential

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

var (
	stories  = flag.Int("stories", 6, "how many honest logs to write; each gives some twenty files")
	seed     = flag.Uint64("seed", 1, "the seed of the first; the others follow it")
	released = flag.String("released", "", "the path of v0.1.0's counterfoil-verify")
)

const (
	root = "../../../"
	// enough is how many stories must between them break every rule.
	enough = 150
)

// marks are texts that the honest files must hold between them, so that no feature goes untried.
var marks = []string{
	`"ancestors"`, `"by_agent"`, `"reason":"looks_alike"`, `"reason":"approved"`, `"other_approvals"`, `"tier"`, `"admission"`, `"agent_signature"`,
	`"reason":"watched"`, `"kind":"rerun"`, `"reason":"presumed"`, `"lost"`, `"kind":"rotation"`, `"kind":"cosignature"`, `"status":"missing"`,
}

type question struct {
	File      []byte              `json:"file"`
	Keys      []string            `json:"keys"`
	AgentKeys map[string][]string `json:"agentKeys,omitzero"`
	about     string
	honest    bool
}

type answer struct {
	Verdict  verify.Verdict
	Code     string
	Line     int64
	Receipts int64
	Actions  map[receipt.Status]int64
}

func (s *story) questions() (all []question) {
	add := func(about string, honest bool, file []byte) {
		q := question{File: file, Keys: logKeys[:1], about: about, honest: honest}
		if !honest && s.on("agents sign", 0) && s.chance(15) {
			q.AgentKeys = map[string][]string{s.agent(): some(s.dice, agentKeys...)}
		}
		all = append(all, q)
	}
	export := s.export()
	lines := linesOf(forge.Receipts(export))
	add("export", true, export)
	for _, r := range s.rarest(7) {
		seq := r.Seq
		if r.Kind == receipt.KindAuthorization && s.chance(20) {
			r = s.recast(r)
		}
		add("refused "+string(r.Kind), false, resign(append(slices.Clip(lines[:seq]), line{Receipt: r})).Export())
	}
	for range 7 {
		add("tampered export", false, resign(s.tamper(lines)).Export())
	}
	for range 2 {
		add("misshapen receipt", false, s.misshape(lines))
	}
	for range min(3, len(s.refs)) {
		packet := must(s.log.Prove(s.t.Context(), pick(s.dice, s.refs...), nil))
		add("packet", true, packet)
		add("tampered packet", false, s.forgePacket(packet))
	}
	return all
}

// rarest picks up to n of the refusals, one for each reason before a second for any.
func (s *story) rarest(n int) (chosen []receipt.Receipt) {
	reasons := slices.Sorted(maps.Keys(s.refused))
	s.Shuffle(len(reasons), func(i, j int) { reasons[i], reasons[j] = reasons[j], reasons[i] })
	for i := range min(n, 2*len(reasons)) {
		chosen = append(chosen, pick(s.dice, s.refused[reasons[i%len(reasons)]]...))
	}
	return chosen
}

func parsed(texts []string) (public []keys.Public) {
	for _, text := range texts {
		public = append(public, must(keys.ParsePublic([]byte(text)))...)
	}
	return public
}

func answerOf(report *verify.Report) answer {
	a := answer{Verdict: report.Verdict}
	if report.Error != nil {
		a.Code, a.Line = report.Error.Code, report.Error.Line
	}
	if a.Verdict == verify.Valid || a.Verdict == verify.Consistent {
		a.Receipts, a.Actions = report.Receipts, report.Actions
		maps.DeleteFunc(a.Actions, func(_ receipt.Status, n int64) bool { return n == 0 })
	}
	return a
}

func askGo(t *testing.T, q question) answer {
	opts := verify.Options{Keys: parsed(q.Keys), AgentKeys: map[string][]keys.Public{}}
	for agent, texts := range q.AgentKeys {
		opts.AgentKeys[agent] = parsed(texts)
	}
	report, _ := verify.Read(t.Context(), bytes.NewReader(q.File), opts)
	return answerOf(report)
}

// startNode runs the TypeScript verifier, which takes questions and gives answers in the same order.
func startNode(t *testing.T) (*json.Encoder, *json.Decoder) {
	const client = root + "clients/typescript/"
	bundle := filepath.Join(t.TempDir(), "answers.mjs")
	node := exec.CommandContext(t.Context(), "node", bundle)
	esbuild, err := exec.LookPath(client + "node_modules/.bin/esbuild")
	if err != nil || node.Err != nil {
		t.Skip("needs node, and npm ci in clients/typescript")
	}
	if out, err := exec.CommandContext(t.Context(), esbuild, client+"test/answers.js", "--bundle", "--platform=node", "--format=esm", "--outfile="+bundle).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	node.Stderr = os.Stderr
	in, out := must(node.StdinPipe()), must(node.StdoutPipe())
	logtest.Must(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() }) // the test's context has ended it
	return json.NewEncoder(in), json.NewDecoder(out)
}

// differ fails the test unless two answers are the same, and keeps the file to look into.
func differ(t *testing.T, q question, who string, got, want answer) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		path := filepath.Join(t.ArtifactDir(), fmt.Sprintf("%s.json", canon.Sum(q.File)[:8]))
		logtest.Must(t, os.WriteFile(path, q.File, 0o600))
		t.Errorf("%s: %s says %v, and Go %v; with -artifacts, see %s", q.about, who, got, want, path)
	}
}

func checkReleased(t *testing.T, q question, today answer) {
	newer := bytes.Contains(q.File, []byte(`"v":2`))
	if *released == "" || q.AgentKeys != nil || newer && !q.honest {
		return
	}
	old := exec.CommandContext(t.Context(), *released, "-", "--json", "--key", q.Keys[0])
	old.Stdin = bytes.NewReader(q.File)
	out, _ := old.Output()
	var report verify.Report
	logtest.Must(t, json.Unmarshal(out, &report))
	if got := answerOf(&report); !newer {
		differ(t, q, "v0.1.0", got, today)
	} else if got.Code != "unsupported" || old.ProcessState.ExitCode() != 2 {
		t.Errorf("%s of version 2: v0.1.0 says %v, with %v", q.about, got, old.ProcessState)
	}
}

func TestVerifiersAgree(t *testing.T) {
	ask, hear := startNode(t)
	files, seen := 0, map[string]int{}
	for n := range uint64(*stories) {
		t.Run(fmt.Sprint("seed ", *seed+n), func(t *testing.T) {
			s := tell(t, *seed+n)
			for _, q := range s.questions() {
				logtest.Must(t, ask.Encode(q))
				want := askGo(t, q)
				var got answer
				logtest.Must(t, hear.Decode(&got))
				differ(t, q, "TypeScript", got, want)
				checkReleased(t, q, want)
				if q.honest && want.Code != "" && want.Code != "trial_log" {
					t.Errorf("the writer's own %s: %v", q.about, want)
				}
				if q.honest && !s.v2 && bytes.Contains(q.File, []byte(`"v":2`)) {
					t.Errorf("the %s uses nothing new, and is not pure version 1", q.about)
				}
				files++
				seen[cmp.Or(want.Code, "valid")]++
				for _, mark := range marks {
					if q.honest && bytes.Contains(q.File, []byte(mark)) {
						seen[mark]++
					}
				}
			}
		})
	}
	t.Logf("%d files: %v", files, seen)
	if *stories >= enough {
		checkReach(t, seen)
	}
}

func checkReach(t *testing.T, seen map[string]int) {
	table := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| rules \\|").FindAllStringSubmatch(string(must(os.ReadFile(root+"docs/spec/format.md"))), -1)
	if len(table) == 0 {
		t.Fatal("docs/spec/format.md lists no code of the rules level")
	}
	wanted := append([]string{"wrong_agent_key", "bad_endorsement", "trial_log"}, marks...)
	for _, row := range table {
		wanted = append(wanted, row[1])
	}
	for _, name := range wanted {
		if seen[name] == 0 {
			t.Errorf("no file had %s", name)
		}
	}
}
