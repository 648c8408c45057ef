package main

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// newShop makes a log whose key the test holds too.
func newShop(t *testing.T) *desk {
	d := newDesk(t)
	key, err := keys.Marshal(forge.Key("shop"))
	if err != nil {
		t.Fatal(err)
	}
	d.write("log.key", string(key))
	d.write("account.key", evmtest.FundedKey+"\r\n")
	d.write("log.pub", d.ok("init --name shop.example/log --key log.key"))
	return d
}

func (d *desk) wantInvalid(line, words string) {
	d.Helper()
	out, _ := d.exits(1, line)
	d.wantIn(out, words)
}

// resigned writes an export of receipts that the key holder has signed again,
// with each anchor's checkpoint made to fit, and its evidence kept.
func (d *desk) resigned(name string, receipts []receipt.Receipt) {
	log, notes := forge.New(forge.Key("shop")), []string{""}
	for _, r := range receipts {
		if r.Anchor != nil {
			r.Anchor = new(*r.Anchor)
			lines := strings.SplitAfterN(r.Anchor.Checkpoint, "\n", 6)
			var size int
			if err := json.Unmarshal([]byte(lines[1]), &size); err != nil {
				d.Fatal(err)
			}
			r.Anchor.Checkpoint = notes[size] + lines[5]
		}
		log.Append(r)
		notes = append(notes, string(log.Checkpoint()))
	}
	d.write(name, string(log.Export()))
}

func TestARewriteIsCaughtByEachAnchor(t *testing.T) {
	t.Run("stand-ins", func(t *testing.T) {
		testRewrite(newShop(t), anchortest.StandInWitness, anchortest.StandInAuthority(t), evmtest.StandIn(t))
	})
	t.Run("real", func(t *testing.T) {
		testRewrite(newShop(t), anchortest.Litewitness, anchortest.OpenSSL("sha256")(t), evmtest.Anvil(t))
	})
}

func testRewrite(d *desk, newWitness anchortest.NewWitness, authority *anchortest.Authority, node *evmtest.Node) {
	witness := newWitness(d.T, d.read("log.pub"))
	ref := d.member(d.ok("claim "+payment), "action_ref")
	secret := func(url string) string { return strings.Replace(url, "//", "//user:SECRET@", 1) + "/?key=SECRET" }
	onChain := " --evm " + secret(node.URL) + " --evm-key account.key"
	_, said := d.exits(exitNotFinal, "anchor --wait 0"+onChain)
	node.Mine(evmtest.Finality)
	said += d.ok("anchor --witness " + secret(witness.URL) + " --witness-key " + witness.Key + " --tsa " + secret(authority.URL) + onChain)
	d.wantIn(said, "in block 1 of chain 31337")
	d.ok("claim --agent billing --type mail --scope later")
	d.wantValid()
	if strings.Contains(said+d.read("log.jsonl"), "SECRET") {
		d.Error("a credential got out")
	}
	byWitness, byStamp := " --key log.pub --witness "+witness.Key, " --key log.pub --tsa-root "+authority.Root
	byChain := " --key log.pub --evm " + node.URL + " --account " + node.Key.Address().String()
	d.wantIn(d.ok("verify log.jsonl"+byWitness+byStamp), "not checked: evm eip155:31337:")
	d.wantIn(d.ok("anchor check log.jsonl"+byChain), "VALID: chain 31337 anchors receipts 0 to 1; 7 beyond")
	d.exits(3, "anchor check log.jsonl --evm "+node.URL)

	d.write("packet.json", d.ok("prove "+ref))
	d.wantIn(d.ok("verify packet.json"+byWitness+byStamp), "; 0 beyond")
	d.wantIn(d.ok("anchor check packet.json"+byChain), "that takes a whole export")

	receipts := forge.Receipts([]byte(d.read("log.jsonl")))
	receipts[1].Context.Task = "another story"
	d.resigned("new.jsonl", receipts)
	d.ok("verify new.jsonl --key log.pub")
	d.wantInvalid("verify new.jsonl"+byWitness, "does not match the checkpoint")
	d.wantInvalid("verify new.jsonl"+byStamp, "the time stamp does not match the checkpoint")
	d.wantInvalid("anchor check new.jsonl"+byChain, "the change is in receipts 0 to 1")

	d.ok("init --log new --name shop.example/log --key log.key")
	for _, scope := range strings.Split("abcdefghi", "") {
		d.ok("claim --log new --agent billing --type mail --scope " + scope)
	}
	_, said = d.exits(exitDiverged, "anchor --log new --witness "+witness.URL)
	d.wantIn(said, "does not extend what the witness saw")
	d.write("new.jsonl", d.ok("export --log new"))
	d.wantInvalid("verify new.jsonl"+byWitness, "no_anchor")
	d.wantInvalid("verify new.jsonl"+byStamp, "no_anchor")
	d.wantInvalid("anchor check new.jsonl"+byChain, "the export leaves it out")
}

func TestVerifySaysHowFarAnchorsReach(t *testing.T) {
	d := newShop(t)
	var w [3]anchortest.Witness
	for i := range w {
		w[i] = anchortest.StandInWitness(t, d.read("log.pub"))
	}
	authority, stranger := anchortest.StandInAuthority(t), anchortest.StandInAuthority(t)
	for _, target := range []string{"--witness " + w[0].URL, "--witness " + w[1].URL, "--tsa " + authority.URL} {
		d.ok("anchor " + target)
	}
	d.wantValid()
	d.write("keys", "\ufeff# ours\r\n"+w[0].Key+"\r\n\r\n  "+w[1].Key+"\r\n"+w[2].Key)
	pem, _ := os.ReadFile(authority.Root)
	d.write("root", "\ufeff  "+strings.ReplaceAll(string(pem), "\n", "\r\n  "))
	const check = "verify log.jsonl --key log.pub "
	for flags, want := range map[string]string{
		"":                          `"anchors":{"reach":0,"beyond":4,`,
		"--witness keys --quorum 1": `"anchors":{"reach":2,"beyond":2,`,
		"--witness keys --quorum 2": `"anchors":{"reach":1,"beyond":3,`,
		"--tsa-root root":           `"anchors":{"reach":3,"beyond":1,`,
		"--tsa-root root --witness keys --quorum 1": `"anchors":{"reach":2,"beyond":2,`,
	} {
		out := d.ok(check + "--json " + flags)
		d.wantIn(out[strings.Index(out, `"anchors"`):], want)
	}
	d.wantIn(d.ok(check), "3 anchors, of 3 in all")
	d.wantInvalid(check+"--witness keys", "cosigned by 2 of your 3 witnesses")
	d.wantInvalid(check+"--tsa-root "+stranger.Root, "no time stamp whose issuer leads to the root")
	for _, flags := range []string{"--quorum 1", "--witness keys --quorum 0", "--witness " + w[0].Key + " --witness " + w[0].Key + " --quorum 2",
		"--witness " + w[0].URL, "--witness root", "--tsa-root keys", "--witness other" + w[0].Key} {
		d.exits(2, check+flags)
	}

	receipts := forge.Receipts([]byte(d.read("log.jsonl")))
	token, _ := base64.StdEncoding.DecodeString(receipts[3].Anchor.Token)
	token[len(token)-1]++
	receipts[3].Anchor.Token = base64.StdEncoding.EncodeToString(token)
	d.resigned("log.jsonl", receipts)
	d.wantInvalid(check+"--tsa-root root", "the time stamp is corrupt")
}

func TestATargetThatHangsDelaysNothing(t *testing.T) {
	d := newShop(t)
	asked, release := make(chan bool), make(chan bool)
	stuck := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked <- true
		<-release
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer stuck.Close()
	defer close(release)
	cmd := d.start(d.command("anchor --witness " + stuck.URL + " --tsa " + anchortest.StandInAuthority(t).URL))
	<-asked
	d.ok("claim " + payment)
	d.await("the other target's anchor", func() bool { return strings.Contains(d.ok("export"), `"rfc3161"`) })
	release <- true
	if code := exitCode(cmd.Wait()); code != 2 {
		t.Errorf("exit code %d, want 2", code)
	}
}

func TestAnEmptyVariableNamesNoTarget(t *testing.T) {
	d := newShop(t)
	d.env = append(d.env, "COUNTERFOIL_WITNESS=", "COUNTERFOIL_TSA= ", "COUNTERFOIL_EVM=")
	d.wantIn(d.ok("anchor --tsa "+anchortest.StandInAuthority(t).URL), "are anchored")
	_, said := d.exits(2, "anchor")
	d.wantIn(said, "name a target")
}

func TestAnchorNeedsItsTargetsNamed(t *testing.T) {
	d := newShop(t)
	for line, words := range map[string]string{
		"anchor":                          "name a target",
		"anchor --tsa=":                   "expected a URL",
		"anchor --evm http://127.0.0.1:1": "--evm needs --evm-key",
		"anchor --evm http://127.0.0.1:1 --evm-key " + evmtest.FundedKey: "must name a readable file",
		"anchor --evm http://127.0.0.1:1 --evm-key log.key":              "64 hex digits",
		"anchor check log.pub": "--evm is missing",
	} {
		_, said := d.exits(2, line)
		if d.wantIn(said, words); strings.Contains(said, evmtest.FundedKey[2:]) {
			t.Errorf("the key got out: %s", said)
		}
	}
	d.env = append(d.env, "COUNTERFOIL_EVM=https://node.example/SECRET", "COUNTERFOIL_TSA=https://tsa.example/SECRET")
	if help := d.ok("anchor --help"); strings.Contains(help, "SECRET") {
		t.Error(help)
	}
}

func TestServeAnchorsOnASchedule(t *testing.T) {
	d := newShop(t)
	witness := anchortest.StandInWitness(t, d.read("log.pub"))
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	cmd := d.command("serve --sidecar --anchor-every 20ms --witness " + witness.URL + " --tsa " + down.URL + "/SECRET-path")
	cmd.Stderr = d.messages()
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	d.start(cmd)
	ready, _ := bufio.NewReader(stdout).ReadString('\n')
	var metrics []byte
	for _, pattern := range []string{
		`counterfoil_anchor_age_seconds\{[^}]*type="witness"\} \d`, `counterfoil_anchor_due\{[^}]*type="witness"\} 0`,
		`counterfoil_anchor_age_seconds\{[^}]*type="rfc3161"\} \+Inf`, `counterfoil_anchor_failures_total\{[^}]*type="rfc3161"\} [2-9]`,
	} {
		d.await(pattern, func() bool {
			req, _ := http.NewRequest(http.MethodGet, d.member(ready, "url")+"/metrics", nil)
			req.Header.Set("Authorization", "Bearer "+d.member(ready, "token"))
			resp, err := http.DefaultClient.Do(req)
			if err != nil || resp.StatusCode != http.StatusOK {
				t.Fatal(resp, err)
			}
			defer func() { _ = resp.Body.Close() }()
			metrics, _ = io.ReadAll(resp.Body)
			return regexp.MustCompile(pattern).Match(metrics)
		})
	}
	if _ = stdin.Close(); cmd.Wait() != nil || strings.Contains(string(metrics)+d.read("stderr"), "SECRET") {
		t.Errorf("it did not stop cleanly, or a credential got out:\n%s", d.read("stderr"))
	}
	if n := strings.Count(d.ok("export"), `"kind":"anchor"`); n != 1 {
		t.Errorf("an idle log has %d anchors", n)
	}
}
