package differential

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
)

// A line is a receipt, with the hash by which later ones named it before any forgery.
type line struct {
	receipt.Receipt
	was string
}

func linesOf(receipts []receipt.Receipt) (lines []line) {
	for _, r := range receipts {
		lines = append(lines, line{r, forge.Hash(r)})
	}
	return lines
}

// resign signs the lines as one who holds every key could, so that only a rule can be at fault.
func resign(lines []line) *forge.Log {
	log, moved := forge.New(private[logKeys[0]]), map[string]string{}
	follow := func(hash string) string { return cmp.Or(moved[hash], hash) }
	for _, l := range lines {
		r := l.Receipt
		r.Claim, r.Saw, r.Outcome, r.Request = follow(r.Claim), follow(r.Saw), follow(r.Outcome), follow(r.Request)
		if r.Grant != nil {
			r.Grant = new(*r.Grant)
			if r.Grant.Approval = follow(r.Grant.Approval); r.Grant.OtherApprovals != nil {
				r.Grant.OtherApprovals = new(slices.Clone(*r.Grant.OtherApprovals))
				for i, hash := range *r.Grant.OtherApprovals {
					(*r.Grant.OtherApprovals)[i] = follow(hash)
				}
			}
		}
		// A receipt that can no longer be signed keeps its old signature, which is one more forgery.
		if r.V = r.Version(); r.Endorsement != nil {
			_ = r.Endorse(log.Name, private[r.Endorsement.Key])
		}
		if r.AgentSignature != nil {
			r.AgentSignature = new(*r.AgentSignature)
			_ = r.Sign(firstName, private[r.AgentSignature.Key])
		}
		r = log.Link(r)
		log.AppendBytes(canon.Append(nil, &r))
		moved[l.was] = forge.Hash(r)
		if r.Kind == receipt.KindGenesis || r.Kind == receipt.KindRestore {
			log.Name = cmp.Or(r.Name, log.Name)
		}
		if r.Kind == receipt.KindRotation {
			log.Key = private[r.Key]
		}
	}
	return log
}

// tamper drops, repeats, moves or edits one receipt, and keeps a few of those that follow.
func (s *story) tamper(lines []line) []line {
	lines = slices.Clone(lines)
	i := 1 + s.IntN(len(lines)-1)
	for range 3 {
		if kind := lines[i].Kind; kind == receipt.KindRefusal || kind == receipt.KindReplay {
			i = 1 + s.IntN(len(lines)-1)
		}
	}
	later, l := i+s.IntN(min(12, len(lines)-i)), lines[i]
	switch s.IntN(8) {
	case 0, 1:
		lines = slices.Delete(lines, i, i+1)
	case 2:
		if l.was, l.Time = "", lines[later].Time; s.chance(40) {
			s.edit(&l.Receipt)
		}
		lines = slices.Insert(lines, later+1, l)
	case 3:
		lines = slices.Insert(slices.Delete(lines, i, i+1), later, l)
	default:
		s.edit(&lines[i].Receipt)
	}
	return lines[:min(len(lines), later+2+s.IntN(20))]
}

// edit changes something that a rule reads. It leaves alone what the receipt points to.
func (s *story) edit(r *receipt.Receipt) {
	switch {
	case s.chance(15):
		r.Time = r.Time.Add(pick(s.dice, -s.span(), s.span(), 7*s.span()))
	case r.AgentSignature != nil && s.chance(20):
		r.AgentSignature = pick(s.dice, nil, &receipt.AgentSignature{Key: agentKeys[1]})
	case r.Grant != nil && s.chance(50):
		r.Grant = s.editGrant(*r.Grant)
	case r.Intent != nil && r.Kind != receipt.KindRefusal:
		s.editClaim(r)
	case r.Mandate != nil:
		s.editMandate(r)
	case r.Kind == receipt.KindOutcome && s.chance(60):
		r.Status = pick(s.dice, receipt.Succeeded, receipt.Failed, receipt.Declined, receipt.Unknown)
	case r.Lookup != nil && s.chance(60):
		r.Status = pick(s.dice, receipt.Matched, receipt.Missing, receipt.Mismatched, receipt.Unknown)
	case r.Status != "" && r.Ref != "" && s.chance(70):
		r.ProviderID, r.Confirmed = s.providerID(), s.confirmed()
	case r.Kind == receipt.KindApproval:
		r.Status, r.Expires = pick(s.dice, receipt.Approved, receipt.Rejected), r.Time.Add(s.span())
		r.Endorsement = &receipt.Endorsement{Key: pick(s.dice, approvers...)}
	case r.Ref != "":
		r.Ref = s.ref()
	}
}

func (s *story) editGrant(g receipt.Grant) *receipt.Grant {
	pick(s.dice,
		func() { g.Mandate = cmp.Or(pick(s.dice, s.mandates...).ID, "m0") },
		func() { g.Version++ },
		func() { g.Amount = pick(s.dice, "", s.amount()) },
		func() { g.Tier = s.IntN(3) },
		func() {
			g.Reason = pick(s.dice, "within_limits", "approved", "presumed", "watched", "looks_alike", "approve_all")
		},
		func() { g.Ancestors, g.OtherApprovals = nil, nil },
	)()
	return pick(s.dice, nil, &g, &g, &g, &g)
}

func (s *story) editClaim(r *receipt.Receipt) {
	if r.Kind == receipt.KindRequest {
		r.BlockedBy = pick(s.dice, "", s.ref(), nowhere)
		return
	}
	pick(s.dice,
		func() { r.Attempt++ },
		func() { r.IdempotencyKey = receipt.IdempotencyKey(r.Intent.Fingerprint(), s.IntN(3)) },
		func() { r.Context.Task, r.Tagged = s.task(), s.chance(50) },
		func() { r.Expires = r.Time.Add(s.span()) },
		func() { r.Admission = pick(s.dice, "", "x.y.z") },
		func() { r.Answer, r.Code, r.BlockedBy, r.Limit = "", "", "", nil },
		func() { r.Answer, r.Code = "DENIED", "frozen" },
		func() { *r = s.recast(*r) },
		func() { s.rename(r) },
	)()
}

// recast makes an authorization a presumption, a request or a rerun, and a presumption an authorization.
func (s *story) recast(r receipt.Receipt) receipt.Receipt {
	switch {
	case r.Kind == receipt.KindPresumption:
		r.Kind = receipt.KindAuthorization
	case r.Grant != nil && s.chance(50):
		return receipt.Receipt{Kind: receipt.KindRequest, Time: r.Time, Intent: r.Intent, Context: r.Context, Grant: r.Grant, Admission: r.Admission}
	case s.chance(20):
		return receipt.Receipt{Kind: receipt.KindRerun, Time: r.Time, Ref: s.ref(), Answer: "SKIP", Code: "already_succeeded"}
	default:
		r.Kind, r.AgentSignature, r.Admission, r.Answer, r.Code, r.BlockedBy, r.Limit = receipt.KindPresumption, nil, "", "", "", "", nil
	}
	return r
}

// rename gives an attempt another amount or id, and the names that follow from that.
func (s *story) rename(r *receipt.Receipt) {
	in := *r.Intent
	if in.Payment == nil || s.chance(40) {
		in.ID = pick(s.dice, "", "i0", "i1")
	} else {
		in.Payment = new(*in.Payment)
		in.Payment.Amount = s.amount()
	}
	if r.Intent, r.IdempotencyKey = &in, receipt.IdempotencyKey(in.Fingerprint(), 0); strings.Contains(r.Preimage.Scope, "#") {
		r.Preimage = in.Preimage(r.Time)
		r.Ref = must(r.Preimage.Ref())
	}
}

func (s *story) editMandate(r *receipt.Receipt) {
	m := *r.Mandate
	r.Mandate = &m
	pick(s.dice,
		func() { m.Version++ },
		func() { m.Agent = s.agent() },
		func() { m.Parent = pick(s.dice, "", "m0", "m1", "m9") },
		func() { m.MayDelegate, m.Delegates = false, nil },
		func() { r.ByAgent, r.SecretDigest = pick(s.dice, "", s.agent()), pick(s.dice, "", nowhere) },
		func() { m.Currency = pick(s.dice, "", "EUR") },
		func() { s.setTerms(&m) },
		func() { s.setTerms(&m) },
	)()
}

// misshape ends a log with a receipt that has lost a member, gained another's, or has the other version.
func (s *story) misshape(lines []line) []byte {
	i := s.IntN(len(lines))
	members := func(r receipt.Receipt) (m map[string]any) {
		must(0, json.Unmarshal(canon.Append(nil, &r), &m))
		return m
	}
	r := members(lines[i].Receipt)
	into, from := r, members(pick(s.dice, lines...).Receipt)
	if inner, ok := r[pick(s.dice, "mandate", "mandate", "grant", "agent_signature")].(map[string]any); ok {
		into, from = inner, map[string]any{"approvals": s.IntN(4), "delegates": []string{"b"}, "similar_by": []string{"task", "task"}, "named": true, "approvers": approvers}
	}
	if s.chance(40) {
		delete(into, pick(s.dice, slices.Sorted(maps.Keys(into))...))
	} else {
		maps.Copy(from, map[string]any{"watch": true, "by_agent": "a", "agent_id": "a"})
		name := pick(s.dice, slices.Sorted(maps.Keys(from))...)
		into[name] = from[name]
	}
	if s.chance(35) {
		r["v"] = 1 + s.IntN(3)
	}
	log := resign(lines[:i])
	next := log.Link(receipt.Receipt{})
	r["seq"], r["prev"] = next.Seq, next.Prev
	log.AppendBytes(must(json.Marshal(r)))
	return log.Export()
}

type packet struct {
	Version    int               `json:"counterfoil_packet"`
	Summary    map[string]string `json:"summary"`
	Items      []item            `json:"receipts"`
	Checkpoint string            `json:"checkpoint"`
}

type item struct {
	Receipt json.RawMessage `json:"receipt"`
	Sig     string          `json:"sig"`
	Proof   [][]byte        `json:"proof"`
}

// forgePacket tampers with a packet's receipts, and proves them in a log that holds nothing else.
func (s *story) forgePacket(honest []byte) []byte {
	var p packet
	must(0, json.Unmarshal(honest, &p))
	var receipts []receipt.Receipt
	for _, it := range p.Items {
		var r receipt.Receipt
		if must(0, json.Unmarshal(it.Receipt, &r)); r.Kind != receipt.KindAnchor {
			receipts = append(receipts, r)
		}
	}
	log, tree := resign(s.tamper(linesOf(receipts))), testonly.New(rfc6962.DefaultHasher)
	p.Items, p.Checkpoint = nil, string(log.Checkpoint())
	for text := range bytes.Lines(log.Export()) {
		var it item
		if must(0, json.Unmarshal(text, &it)); it.Receipt != nil {
			p.Items = append(p.Items, it)
			tree.AppendData(it.Receipt)
		}
	}
	for i := range p.Items {
		p.Items[i].Proof = append([][]byte{}, must(tree.InclusionProof(uint64(i), tree.Size()))...)
	}
	return must(json.Marshal(p))
}
