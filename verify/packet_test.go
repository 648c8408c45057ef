package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// A shop is a real log, and what its auditor does with it.
type shop struct {
	*logtest.Log
	t *testing.T
}

func newShop(t *testing.T) shop {
	return shop{logtest.New(t, func(o *chain.Options) { o.Name, o.Signer = "shop", forge.Key("first") }), t}
}

func publicOf(label string) keys.Public {
	return keys.Public{Key: forge.Key(label).Public().(ed25519.PublicKey)}
}

func got[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s shop) add(r receipt.Receipt, bodies ...[]byte) receipt.Receipt {
	return got(s.Append(s.t.Context(), r, bodies...))
}

func (s shop) pay(scope string) string {
	a := s.Expect(logtest.Payment(scope, "100"), chain.Proceed)
	return s.Report(a, receipt.Succeeded).Ref
}

func (s shop) rotate(label string) {
	got(s.Rotate(s.t.Context(), &chain.Options{Signer: forge.Key(label)}))
}

func (s shop) note() []byte { return got(s.Checkpoint(s.t.Context())) }
func (s shop) prove(ref string) []byte {
	return got(s.Prove(s.t.Context(), ref, &chain.ProveOptions{Bodies: true}))
}

func (s shop) anchor(target string) {
	s.add(receipt.Receipt{Kind: receipt.KindAnchor, Anchor: &receipt.Anchor{Type: "witness", Target: target, Checkpoint: string(s.note())}})
}

func (s shop) export() []byte {
	var out bytes.Buffer
	logtest.Must(s.t, s.Export(s.t.Context(), &out))
	return out.Bytes()
}

// expect checks a file under the first key, unless opts names keys.
func (s shop) expect(code string, file []byte, opts verify.Options) *verify.Report {
	s.t.Helper()
	if opts.Keys == nil {
		opts.Keys = []keys.Public{publicOf("first")}
	}
	report, err := verify.Read(s.t.Context(), bytes.NewReader(file), opts)
	if (err == nil) != (code == "") || err != nil && report.Error.Code != code {
		s.t.Fatalf("got %#v, want %q", report.Error, code)
	}
	return report
}

func bringing(notes ...[]byte) verify.Options { return verify.Options{Checkpoints: notes} }

// approvedPayment uses every kind of receipt that a packet can rest on.
func (s shop) approvedPayment() string {
	terms := receipt.Mandate{ID: "m", Version: 1, Agent: "bot", Currency: "USD", ApproveAbove: "500", Approvers: []string{hex.EncodeToString(publicOf("boss").Key)}}
	s.add(receipt.Receipt{Kind: receipt.KindMandate, Mandate: new(terms)})
	s.pay("secret-1")
	in := logtest.Payment("order-7", "4200")
	in.ID, in.Args, in.Context = "req-7", map[string]string{"sku": "<é>"}, receipt.Context{Tool: "pay", ToolVersion: "2", Policy: "p1"}
	s.Expect(in, chain.Denied)
	request := forge.Receipts(s.export())[4]
	approval := receipt.Receipt{Kind: receipt.KindApproval, Request: forge.Hash(request), Target: request.Intent.Fingerprint(),
		Status: receipt.Approved, Expires: s.Now().Add(time.Hour)}
	logtest.Must(s.t, approval.Endorse("shop", forge.Key("boss")))
	s.add(approval)
	s.rotate("second")
	a := s.Expect(in, chain.Proceed)
	got(s.Settle(s.t.Context(), a.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: "pi_1", Result: []byte{0xff, 0}}))
	in.Scope = "secret-2"
	s.Expect(in, chain.Conflict)
	terms.Version, terms.Source = 2, "secret-3"
	s.add(receipt.Receipt{Kind: receipt.KindMandate, Mandate: &terms})
	for _, target := range []string{"w1", "w2", "w1"} {
		s.anchor(target)
	}
	s.pay("secret-4")
	return a.Ref
}

func TestAPacketShowsOneActionAndNoOther(t *testing.T) {
	s := newShop(t)
	ref := s.approvedPayment()
	file := s.prove(ref)
	var kinds []receipt.Kind
	var actions []string
	report := s.expect("", file, verify.Options{
		Receipt: func(r *receipt.Receipt, _ string) { kinds = append(kinds, r.Kind) },
		Action:  func(a *receipt.Action) { actions = append(actions, a.Ref) },
	})
	if fmt.Sprint(kinds) != "[genesis mandate approval rotation authorization outcome anchor anchor]" || !slices.Equal(actions, []string{ref}) {
		t.Errorf("saw %v and %v", kinds, actions)
	}
	if bytes.Contains(file, []byte("secret")) {
		t.Errorf("the packet tells of something else: %s", file)
	}
	action := s.Current(ref)
	want := map[string]string{"action_ref": ref, "agent_id": "bot", "action_type": "payment.send", "scope": "order-7", "request_id": "req-7",
		"args_digest": action.Intent.ArgsDigest, "result_digest": action.ResultDigest, "idempotency_key": action.IdempotencyKey,
		"provider_id": "pi_1", "tool": "pay", "tool_version": "2", "policy_id": "p1", "mandate_id": "m", "mandate_version": "1",
		"amount_minor": action.Amount(), "currency": "USD", "payee": "acme",
		"decision": "approved", "review": "approved", "last_status": "succeeded"}
	if !maps.Equal(report.Packet.Summary, want) || len(report.Packet.Bodies) != 2 || report.Actions[receipt.Succeeded] != 1 {
		t.Errorf("got %+v", report)
	}
	var indented bytes.Buffer
	logtest.Must(t, json.Indent(&indented, got(canon.Transform(file)), "", "\t"))
	s.expect("", bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte("\r\n")), verify.Options{})
	s.expect("no_key", file, verify.Options{Keys: []keys.Public{}})
	s.expect("wrong_key", file, verify.Options{Keys: []keys.Public{publicOf("second")}})
	s.expect("wrong_key", file, verify.Options{Keys: []keys.Public{publicOf("first"), publicOf("boss")}})
	s.expect("trailing_data", slices.Concat(file, file), verify.Options{})
	s.expect("cut_short", file[:len(file)/2], verify.Options{})
	s.expect("unsupported", bytes.Replace(file, []byte(`packet":1`), []byte(`packet":2`), 1), verify.Options{})
}

func TestAnyChangeToAPacketFails(t *testing.T) {
	s := newShop(t)
	file := s.prove(s.approvedPayment())
	drop := func(i int) func(*packet.Packet) {
		return func(p *packet.Packet) { p.Items = slices.Delete(p.Items, i, i+1) }
	}
	other := got(packet.Parse(s.prove(s.pay("other")))).Items
	for _, c := range []struct {
		code   string
		change func(*packet.Packet)
	}{
		{"bad_genesis", drop(0)}, {"bad_packet", drop(1)}, {"bad_packet", drop(2)}, {"bad_signature", drop(3)},
		{"bad_packet", drop(4)}, {"bad_summary", drop(5)}, {"bad_proof", drop(6)},
		{"bad_sequence", func(p *packet.Packet) { p.Items = slices.Insert(p.Items, 5, p.Items[5]) }},
		{"bad_packet", func(p *packet.Packet) { p.Items = append(p.Items, other[len(other)-2]) }},
		{"bad_proof", func(p *packet.Packet) { p.Checkpoint = string(s.note()) }},
		{"bad_proof", func(p *packet.Packet) { p.Items[5].AnchorProofs = nil }},
		{"bad_summary", func(p *packet.Packet) { p.Summary["state"] = "" }},
		{"bad_body", func(p *packet.Packet) { p.Bodies["args"] = []byte("{}") }},
	} {
		p := got(packet.Parse(file))
		c.change(p)
		s.expect(c.code, got(p.Encode()), verify.Options{})
	}
	for i := 0; i < len(file); i += 23 {
		edited := bytes.Clone(file)
		edited[i] ^= 1
		if _, err := verify.Read(t.Context(), bytes.NewReader(edited), verify.Options{Keys: []keys.Public{publicOf("first")}}); err == nil {
			t.Errorf("passed with byte %d changed: %s", i, edited[max(0, i-30):i+1])
		}
	}
}

func TestAPacketStaysSmallAndCarriesLargeBodies(t *testing.T) {
	s := newShop(t)
	in := logtest.Payment("order", "1")
	in.Args = strings.Repeat("x", 2<<20)
	ref := s.Report(s.Expect(in, chain.Proceed), receipt.Succeeded).Ref
	in.Args, in.ArgsDigest = nil, s.Current(ref).Intent.ArgsDigest
	for range 40 {
		s.Advance(time.Hour)
		s.Expect(in, chain.Skip)
		s.note()
	}
	if report := s.expect("", got(s.Prove(t.Context(), ref, nil)), verify.Options{}); report.Receipts != 6 || report.Packet.Size < 40 {
		t.Errorf("%d of %d receipts", report.Receipts, report.Packet.Size)
	}
	s.expect("", got(canon.Transform(s.prove(ref))), verify.Options{})
}

func TestACheckpointWithAPacketIsCheckedOrSaidNotToBe(t *testing.T) {
	s, twin := newShop(t), newShop(t)
	early := s.note()
	file := s.prove(s.pay("a"))
	twin.pay("b")
	report := s.expect("", file, bringing(early, s.note()))
	if !slices.Equal(report.Checkpoints, []int64{3}) || !strings.Contains(report.NotChecked[0], "your checkpoint of size 1") {
		t.Errorf("got %+v", report)
	}
	s.expect("rewritten", file, bringing(twin.note()))
	s.expect("bad_checkpoint", file, bringing(got(logtest.New(t).Checkpoint(t.Context()))))
	s.expect("unreadable", file, bringing([]byte("?")))
}

// Whatever a log holds, each packet passes. Its state is the log's, unless another
// action has put it in dispute.
func TestEveryActionOfARandomLogHasAValidPacket(t *testing.T) {
	s, random := newShop(t), rand.New(rand.NewPCG(1, 2))
	var claims []string
	refs := []string{s.pay("first")}
	s.add(receipt.Receipt{Kind: receipt.KindMandate, Mandate: &receipt.Mandate{ID: "m", Version: 1, Agent: "bot", Currency: "USD", MaxAmount: "5"}})
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for step := range 700 {
		a := s.Current(pick(refs[max(0, len(refs)-4):]...))
		r := receipt.Receipt{ProviderID: pick("", "", "", fmt.Sprint("p", step/40)), Confirmed: receipt.Confirmed{Amount: pick("", "", "", "", "900")}}
		switch n := random.IntN(40); {
		case n < 14:
			in := logtest.Payment(fmt.Sprint(step/25, pick("a", "b")), pick("1", "9"))
			in.Payment.UpTo = in.Payment.Amount == "9"
			in.ID, in.Reverses = pick("", in.Scope), pick("", "", "", refs[0])
			answer, _ := s.Claim(t.Context(), in)
			if answer.Status == chain.Proceed {
				claims = append(claims, answer.Claim)
			}
			if _, err := s.Action(t.Context(), answer.Ref); err == nil {
				refs = append(refs, answer.Ref)
			}
		case n < 25 && len(claims) > 0:
			r.Kind, r.Claim, r.Status = receipt.KindOutcome, pick(claims[max(0, len(claims)-4):]...), receipt.Status(pick("succeeded", "failed", "declined", "unknown"))
			s.add(r)
		case n < 31:
			r.Kind, r.Ref, r.Saw, r.Status, r.ReasonDigest = receipt.KindFinding, a.Ref, a.Revision, receipt.Status(pick("succeeded", "failed", "failed")), canon.Sum([]byte("why"))
			_, _ = s.Append(t.Context(), r, []byte("why")) // the rules refuse many
		case n < 35:
			r.Kind, r.Ref, r.Saw, r.Status = receipt.KindFinding, a.Ref, a.Revision, receipt.Status(pick("matched", "missing", "mismatched", "unknown"))
			r.Lookup = &receipt.Lookup{Provider: "bank", Started: s.Now()}
			_, _ = s.Append(t.Context(), r)
		case n == 35:
			s.add(receipt.Receipt{Kind: receipt.KindRestore})
		case n < 38:
			s.add(receipt.Receipt{Kind: receipt.KindControl, Control: "lift"})
		default:
			s.Advance(6 * time.Minute)
		}
	}
	s.expect("", s.export(), verify.Options{Action: func(a *receipt.Action) {
		shown := s.expect("", s.prove(a.Ref), verify.Options{}).Packet.Action
		if shown.Amount() != a.Amount() {
			t.Errorf("the packet shows an amount of %s, and the log %s", shown.Amount(), a.Amount())
		}
		lapsed := a.Code == "lease_ended" && shown.State == receipt.Pending
		if shown.State != a.State && !lapsed && a.Code != "shared_provider_id" && a.Code != "overtaken" {
			t.Errorf("the packet shows %s, and the log %s (%s)", shown.State, a.State, a.Code)
		}
	}})
}
