package auditor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func startHistory(r *run) error {
	h := new(history)
	r.onReceipt(h.observe)
	r.onEnd(h.report)
	return r.audit.Remember("history", h)
}

// A history is what happened to the log itself.
type history struct {
	Rotations, Restores, Erasures list[event]

	Last   time.Time // of the receipt before
	Sealed bool
}

type event struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Key  string    `json:"key,omitzero"` // that a rotation adopts
	// Since is the start of what a restore may have forgotten. A move forgets nothing.
	Since     time.Time `json:"since,omitzero"`
	Successor string    `json:"successor,omitzero"`
	LostSize  int64     `json:"lost_size,omitzero"`
	// Whose bodies were erased.
	Ref    string `json:"action_ref,omitzero"`
	Target string `json:"target,omitzero"`
}

func (h *history) observe(r *receipt.Receipt, _ string) {
	e := event{Seq: r.Seq, Time: r.Time}
	switch r.Kind {
	case receipt.KindRotation:
		e.Key = r.Key
		h.Rotations.add(e)
	case receipt.KindErasure:
		e.Ref, e.Target = r.Ref, r.Target
		h.Erasures.add(e)
	case receipt.KindRestore:
		lost, _ := wire.ParseCheckpoint([]byte(r.Lost))
		if e.Successor, e.LostSize = r.Name, lost.Size; !h.Sealed || r.Lost != "" {
			e.Since = h.Last
		}
		h.Restores.add(e)
	}
	h.Last, h.Sealed = r.Time, r.Control == "seal"
}

func (e event) says(format string, args ...any) string {
	return fmt.Sprintf("receipt %d, %s: %s", e.Seq, canon.FormatTime(e.Time), fmt.Sprintf(format, args...))
}

func (h *history) report(res *result) error {
	for i := 0; res.Packet != nil && i < len(h.Restores.First); i++ {
		h.Restores.First[i].Since = time.Time{} // a packet lacks the receipt before
	}
	h.Rotations.report(res, "rotations", "Key rotations", func(e event) string { return e.says("to %s", namedLike(res.Key, e.Key)) })
	h.Restores.report(res, "restores", "Restores", func(e event) string {
		switch {
		case e.Successor != "":
			return e.says("DECLARES A LOSS: it cannot extend its checkpoint of size %d, and goes on as %s", e.LostSize, e.Successor)
		case e.Since.IsZero():
			return e.says("moved while sealed")
		}
		return e.says("from a backup or a trial log; receipts since %s may be lost", canon.FormatTime(e.Since))
	})
	h.Erasures.report(res, "erasures", "Erasures", func(e event) string { return e.says("the bodies of %s", cmp.Or(e.Ref, e.Target)) })
	accounts, records := list[receipt.Account]{res.Mandates, res.Accounts}, list[receipt.TrackRecord]{res.Agents, res.TrackRecords}
	res.add("", nil, "Mandates, recomputed", accounts.lines(describeAccount)...)
	res.add("", nil, "Agents, recomputed", records.lines(describeRecord)...)
	return nil
}

// namedLike writes a key as 'key rotate' printed it, under the name of the log's first, so that the two can be compared by eye.
func namedLike(first, hexKey string) string {
	parsed, err := keys.ParsePublic([]byte(hexKey))
	if err != nil {
		return hexKey
	}
	parsed[0].Name, _, _ = strings.Cut(first, "+")
	return parsed[0].String()
}

func describeAccount(a receipt.Account) string {
	m := &a.Mandate
	parts := []string{count(a.Uses, "use")}
	for _, sum := range [][2]string{{a.Spent, " spent"}, {a.Held, " held"}, {a.Left, " left"}} {
		if amount, below := strings.CutPrefix(sum[0], "-"); below {
			parts = append(parts, money.Format(amount, m.Currency)+" over budget")
		} else if m.Currency != "" && amount != "" {
			parts = append(parts, money.Format(amount, m.Currency)+sum[1])
		}
	}
	if a.Revoked {
		parts = append(parts, "revoked")
	} else if a.EndedBy != "" {
		parts = append(parts, "ended with "+a.EndedBy)
	}
	if m.Parent != "" {
		parts = append(parts, "a child of "+m.Parent)
	}
	return fmt.Sprintf("%s (version %d, for %s): %s", m.ID, m.Version, m.Agent, strings.Join(parts, ", "))
}

func describeRecord(r receipt.TrackRecord) string {
	line := fmt.Sprintf("%s: score %d, %s, %s", r.Agent, r.Score, count(r.Actions, "action"), count(r.Disputes, "dispute"))
	if r.Frozen {
		line += ", frozen"
	}
	return line
}

// startTrial says what a trial log would have stopped, which is why one is run.
func startTrial(r *run) error {
	r.onEnd(func(res *result) error {
		if !res.Trial || res.Packet != nil {
			return nil
		}
		stopped, err := r.audit.Rules().Stopped()
		var lines []string
		for _, s := range stopped {
			claims := count(s.Claims, "claim") + text.Prefixed(" for ", money.Format(s.Amount, s.Currency))
			lines = append(lines, fmt.Sprintf("%s: %s (%s)", s.Effect, claims, text.Joined(", ", s.Answer, s.Code)))
		}
		if lines == nil {
			stopped, lines = []rules.Stopped{}, []string{"nothing"}
		}
		res.addFirst("would_have_stopped", stopped, "A real log would have stopped, in all", lines...)
		return err
	})
	return nil
}
