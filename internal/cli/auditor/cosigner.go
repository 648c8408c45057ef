package auditor

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
)

var cosignerExtension = extension{
	flags: func() []cli.Flag {
		return []cli.Flag{&cli.StringSliceFlag{Name: "cosigner", KeepSpace: true,
			Usage: "a public `KEY` that must cosign"}}
	},
	help: "With --cosigner, each success must be cosigned by one of the keys so given,\nand each of them must have cosigned one.",
	start: func(r *run) error {
		listCosignatures(r)
		return requireCosigners(r)
	},
}

func listCosignatures(r *run) {
	type cosignature struct {
		Seq     int64  `json:"seq"`
		Key     string `json:"key"`
		Role    string `json:"role"`
		Ref     string `json:"action_ref"`
		Outcome string `json:"outcome"`
	}
	var all sample[cosignature]
	r.onReceipt(func(rc *receipt.Receipt, _ string) {
		if rc.Kind == receipt.KindCosignature {
			all.add(cosignature{rc.Seq, rc.Endorsement.Key, rc.Role, rc.Ref, rc.Outcome})
		}
	})
	r.onEnd(func(res *result) error {
		all.report(res, "cosignatures", "Cosigned", func(c cosignature) string {
			return fmt.Sprintf("%s %s: outcome %.12s of action %s", c.Role, c.Key, c.Outcome, c.Ref)
		})
		if all.Count > 0 && !r.IsSet("cosigner") {
			res.NotChecked = append(res.NotChecked, "who holds the keys that cosigned: name those that you know with --cosigner")
		}
		return nil
	})
}

// A requirement checks that each action that succeeded was cosigned by a named key.
// The cosignature must be on a report of the action's final success: one on a failure,
// on an earlier attempt or on another provider id does not count.
type requirement struct {
	signed  map[string]bool // by each key that was named, in hex
	notes   *spill.Map      // retries by action, successes by hash, and which of those are cosigned
	err     error
	lacking sample[string]
}

func requireCosigners(r *run) error {
	named, err := shell.PublicKeys(r.Context, "cosigner")
	if err != nil || len(named) == 0 {
		return err
	}
	q := &requirement{signed: map[string]bool{}, notes: spill.New()}
	for _, key := range named {
		q.signed[hex.EncodeToString(key.Key)] = false
	}
	r.onReceipt(q.observe)
	r.onAction(q.judge)
	r.onEnd(q.report)
	r.onClose(func(*result) error { q.notes.Close(); return nil })
	return nil
}

func (q *requirement) get(key string) string {
	value, err := q.notes.Get(key)
	if err != nil {
		q.err = err
	}
	return string(value)
}

func (q *requirement) observe(r *receipt.Receipt, hash string) {
	switch {
	case r.Attempt > 1:
		q.notes.Put("attempt/"+r.Ref, []byte(hash))
	case r.Status == receipt.Succeeded || r.Status == receipt.Matched:
		if latest := q.get("attempt/" + r.Ref); r.Claim == "" || latest == "" || latest == r.Claim {
			q.notes.Put(hash, []byte(success(r.Ref, latest, r.ProviderID)))
		}
	case r.Kind == receipt.KindCosignature:
		if _, named := q.signed[r.Endorsement.Key]; !named {
			return
		}
		if what := q.get(r.Outcome); what != "" {
			q.signed[r.Endorsement.Key] = true
			q.notes.Put(what, []byte{1})
		}
	}
}

// success returns the key under which a cosigned success is noted. retry is the hash
// of its authorization, or "" for a first attempt.
func success(ref, retry, providerID string) string { return ref + "/" + retry + "/" + providerID }

func (q *requirement) judge(a *receipt.Action) {
	own := a.Intent.Agent == rules.OwnAgent && a.Intent.Type == rules.AnchorType && a.Intent.Payment == nil
	if a.State != receipt.Succeeded || own {
		return
	}
	retry := q.get("attempt/" + a.Ref)
	if q.get(success(a.Ref, retry, a.ProviderID)) == "" && q.get(success(a.Ref, retry, "")) == "" {
		q.lacking.add(a.Ref)
	}
}

func (q *requirement) report(res *result) error {
	for _, key := range slices.Sorted(maps.Keys(q.signed)) {
		if !q.signed[key] {
			res.fail("not_cosigned", "the key %s has cosigned no success here", key)
		}
	}
	if q.lacking.Count > 0 {
		res.fail("not_cosigned", "none of your cosigners has signed the success of %s", count(q.lacking.Count, "action"))
	}
	q.lacking.report(res, "not_cosigned", "Not cosigned", func(ref string) string { return ref })
	return q.err
}
