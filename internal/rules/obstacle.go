package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// An Obstacle is one thing that would stop a claim. Its code is a refusal's.
type Obstacle struct {
	Code      string         `json:"code"`
	Agent     string         `json:"agent_id,omitzero"` // who is frozen
	BlockedBy string         `json:"blocked_by,omitzero"`
	Limit     *receipt.Limit `json:"limit,omitzero"`
}

// Obstacles returns all that would stop the claim in a request now, even with that
// request approved. It makes the tests that a claim meets, but goes on past the first
// that fails. An action that is open or done has none, as it will not run again.
func (s *State) Obstacles(request receipt.Receipt, now time.Time) (all []Obstacle, err error) {
	r, fingerprint := &request, request.Intent.Fingerprint()
	r.Time = now
	own, others := s.related(r.Intent, fingerprint)
	if own != nil && own.Public.State != receipt.Failed {
		return nil, s.finish(nil)
	}
	add := func(ruling Ruling) {
		if ruling.Action != nil {
			ruling.BlockedBy = ruling.Action.Ref
		}
		if ruling.Answer != "" {
			all = append(all, Obstacle{Code: ruling.Code, BlockedBy: ruling.BlockedBy, Limit: ruling.Limit})
		}
	}
	add(s.conflict(r, own, others))
	add(standing(own, others, now))
	line := s.lineage(new(need[mandate](s, mandates.byText(r.Grant.Mandate))))
	for _, m := range line {
		if frozen := (Obstacle{Code: "frozen", Agent: m.Terms.Agent}); s.agent(frozen.Agent).Record.Frozen && !slices.Contains(all, frozen) {
			all = append(all, frozen)
		}
	}
	add(s.pause(r))
	if limit := s.uncovered(line[0], r); limit != nil {
		all = append(all, Obstacle{Code: "no_mandate", Limit: limit})
	}
	for i := range line {
		_, denial := s.fit(line[i:i+1], nil, r, own)
		add(denial)
	}
	add(s.furtherDoubt(line, r, own, fingerprint))
	return all, s.finish(nil)
}

// furtherDoubt returns a denial if approving a request does not answer every doubt that its claim would now raise.
func (s *State) furtherDoubt(line []*mandate, r *receipt.Receipt, own *action, fingerprint string) Ruling {
	var amount string
	if pay := r.Intent.Payment; pay != nil {
		amount = cmp.Or(r.Grant.Amount, pay.Amount)
	}
	doubts, denial := s.doubts(line, r, own, amount)
	req, _ := get[receipt.Request](s, requests.byDigest(fingerprint))
	switch {
	case len(doubts) == 0:
		return denial
	case doubts[0].looksLike != "" && req.BlockedBy == "":
		return Ruling{Answer: Denied, Code: "awaiting_approval", BlockedBy: doubts[0].looksLike}
	case req.State != receipt.Approved:
		return Ruling{}
	}
	ruling := Ruling{grant: new(*r.Grant)}
	s.approve(doubts, r, fingerprint, &ruling)
	ruling.BlockedBy = ""
	return ruling
}

// PeriodHeld returns the part of an account's PeriodUsed that is held for open actions.
func (s *State) PeriodHeld(m *receipt.Mandate, now time.Time) (string, error) {
	var d draw
	if m.Period != "" {
		d, _ = get[draw](s, draws.byText(m.ID, periodAt(m.Period, now)))
	}
	return plus(d.Held, ""), s.finish(nil)
}
