package differential

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

const firstName = "example.com/differential"

// private finds each key of the cast by its public half, so that a forgery can be signed again.
var private = map[string]ed25519.PrivateKey{}

var (
	logKeys   = cast("log", 3)
	agentKeys = cast("agent", 2)
	owners    = cast("owner", 2)
	approvers = cast("approver", 3)
	cosigners = cast("cosigner", 2)
	issuers   = cast("issuer", 2)
)

func cast(role string, n int) (public []string) {
	for i := range n {
		key := forge.Key(fmt.Sprint(role, i))
		public = append(public, hex.EncodeToString(key[32:]))
		private[public[i]] = key
	}
	return public
}

// A story is a real log that is asked for random things, from a world small enough that they collide.
type story struct {
	dice
	t   *testing.T
	log *logtest.Log
	// v2 says whether it may use anything of version 2.
	v2       bool
	orderly  bool
	name     string
	agentKey string
	intents  []chain.Intent
	claims   []chain.Answer
	refs     []string
	mandates []receipt.Mandate
	requests []request
	notes    []string
	// refused is what the writer would not sign, by reason. Seq is the place that each would have had.
	refused map[string][]receipt.Receipt
}

var steps = []struct {
	name            string
	stories, weight int
	take            func(*story)
}{
	{"claim", 100, 36, (*story).claim},
	{"settle", 100, 24, (*story).settle},
	{"wait", 100, 8, (*story).wait},
	{"look up", 80, 12, (*story).lookUp},
	{"resolve", 80, 7, (*story).resolve},
	{"dispatch", 35, 8, (*story).dispatch},
	{"deliver", 25, 4, (*story).deliver},
	{"cosign", 40, 6, (*story).cosign},
	{"mandate", 75, 6, (*story).issue},
	{"decide", 100, 16, (*story).decide},
	{"control", 50, 5, (*story).control},
	{"trust", 60, 3, (*story).trust},
	{"anchor", 25, 2, (*story).anchor},
	{"rotate", 15, 1, (*story).rotate},
	{"restore", 35, 4, (*story).restore},
	{"restart", 20, 1, (*story).restart},
}

func tell(t *testing.T, seed uint64) *story {
	s := &story{dice: newDice(seed), t: t, name: firstName, refused: map[string][]receipt.Receipt{}}
	s.v2 = s.chance(65)
	// In an orderly story few claims collide, so most get as far as the mandate's tests.
	if s.orderly = s.chance(55); s.orderly {
		maps.Copy(s.features, map[string]bool{"mandate": true, "look up": true, "dispatch": false, "deliver": false, "anchor": false, "restore": s.chance(8), "control": s.chance(25)})
	}
	s.log = logtest.New(t, func(o *chain.Options) {
		o.Name, o.Signer, o.Watch = firstName, private[logKeys[0]], s.v2 && s.chance(20)
		s.chooseAgentKey(o)
	})
	var menu []func(*story)
	for _, step := range steps {
		for range step.weight {
			if s.on(step.name, step.stories) {
				menu = append(menu, step.take)
			}
		}
	}
	for range 3 {
		if s.on("trust", 0) {
			s.trust()
		}
		if s.on("mandate", 0) {
			s.issue()
		}
	}
	for range 25 + s.IntN(50) {
		s.log.Advance(time.Second)
		pick(s.dice, menu...)(s)
	}
	return s
}

func (s *story) checkpoint() string { return string(must(s.log.Checkpoint(s.t.Context()))) }

func (s *story) size() (n int64) {
	must(fmt.Sscan(strings.Split(s.checkpoint(), "\n")[1], &n))
	return n
}

func (s *story) export() []byte {
	var out bytes.Buffer
	logtest.Must(s.t, s.log.Export(s.t.Context(), &out))
	return out.Bytes()
}

func (s *story) refuse(r receipt.Receipt, seq int64, reason string) {
	r.Seq, r.Time = seq, s.log.Now()
	s.refused[reason] = append(s.refused[reason], r)
}

// offer asks the writer to sign a draft, and reports whether it did.
func (s *story) offer(draft receipt.Receipt, bodies ...[]byte) bool {
	written, err := s.log.Append(s.t.Context(), draft, bodies...)
	if written.Kind != "" {
		return true
	}
	s.refuse(draft, s.size(), wire.Code(err))
	return false
}

func (s *story) endorsed(key string, draft receipt.Receipt) receipt.Receipt {
	draft.V = draft.Version()
	logtest.Must(s.t, draft.Endorse(s.name, private[key]))
	return draft
}

// span is a length of time. Leases, periods and terms all come from here, so that their ends often meet.
func (d dice) span() time.Duration {
	return pick(d, time.Second, 2*time.Second, 5*time.Second, time.Minute, 5*time.Minute, 5*time.Minute, time.Hour, 24*time.Hour)
}

func (s *story) wait() {
	switch {
	case s.on("clock steps back", 40) && s.chance(35):
		s.log.Advance(-s.span())
	case s.chance(15):
		s.log.Advance(time.Duration(pick(s.dice, 2, 7, 9, 40, 250)) * 24 * time.Hour)
	default:
		s.log.Advance(s.span() - pick(s.dice, 0, time.Second, 2*time.Second))
	}
}

func (s *story) control() {
	r := receipt.Receipt{Kind: receipt.KindControl}
	r.Control = pick(s.dice, "revoke", "revoke", "release", "freeze", "unfreeze", "unfreeze", "require", "waive", "waive", "lift")
	switch r.Control {
	case "revoke":
		if r.Target = fmt.Sprint("m", s.IntN(len(s.mandates)+1)); s.v2 && s.chance(40) {
			r.ByAgent = s.agent()
		}
	case "release", "freeze", "unfreeze":
		r.Target = s.agent()
	}
	s.offer(r)
}

func (s *story) trust() {
	r := receipt.Receipt{Kind: receipt.KindControl, Control: pick(s.dice, "trust", "trust", "trust", "distrust")}
	switch {
	case s.v2 && s.uses("agents sign", 40):
		r.Role, r.Target, r.Agent = "agent", pick(s.dice, agentKeys[0], agentKeys[0], agentKeys[1]), s.agent()
	case s.chance(50):
		r.Role, r.Target = "owner", pick(s.dice, owners...)
	default:
		r.Role, r.Target = "cosigner", pick(s.dice, cosigners...)
	}
	s.offer(r)
}

func (s *story) chooseAgentKey(o *chain.Options) {
	if s.agentKey, o.AgentKey = "", nil; s.v2 && s.on("agents sign", 40) && s.chance(85) {
		s.agentKey = pick(s.dice, agentKeys[0], agentKeys[0], agentKeys[0], agentKeys[1])
		o.AgentKey = private[s.agentKey]
	}
}

func (s *story) restart() {
	s.log.Options.Name, s.log.Options.Watch = "", false
	s.chooseAgentKey(&s.log.Options)
	s.log.Restart()
}

func (s *story) rotate() {
	key := pick(s.dice, logKeys...)
	if _, err := s.log.Rotate(s.t.Context(), &chain.Options{Signer: private[key]}); err != nil {
		s.refuse(s.endorsed(key, receipt.Receipt{Kind: receipt.KindRotation, Key: key}), s.size(), "")
		return
	}
	s.log.Options.Signer = private[key]
}

// note is a checkpoint of the log's past, or now and then one of a past that it never had.
func (s *story) note(falsePercent int) string {
	if s.notes = append(s.notes, s.checkpoint()); !s.chance(falsePercent) {
		return pick(s.dice, s.notes...)
	}
	c := wire.Checkpoint{Name: s.name, Size: max(1, s.size()+s.Int64N(5)-2)}
	return string(must(c.Sign(must(sig.NewSigner(s.log.Options.Signer)))))
}

func (s *story) anchor() {
	s.offer(receipt.Receipt{Kind: receipt.KindAnchor, Anchor: &receipt.Anchor{
		Type: "evm", Checkpoint: s.note(25), TxHash: "0x" + canon.Sum(nil), ChainID: 1, Account: "0x" + strings.Repeat("22", 20),
	}})
}

func (s *story) restore() {
	if s.chance(50) {
		s.offer(receipt.Receipt{Kind: receipt.KindControl, Control: "seal"})
		s.control()
	}
	r := receipt.Receipt{Kind: receipt.KindRestore}
	if s.chance(50) {
		r.Name, r.Lost = s.name+pick(s.dice, "", "/2", "/2", "/2"), s.note(70)
	}
	if !s.offer(r) {
		s.offer(receipt.Receipt{Kind: receipt.KindRestore})
	} else if r.Name != "" {
		s.name = r.Name
	}
}
