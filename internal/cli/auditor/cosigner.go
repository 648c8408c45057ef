package auditor

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

func listCosignatures(r *run) error {
	type cosignature struct {
		Seq     int64  `json:"seq"`
		Key     string `json:"key"`
		Role    string `json:"role"`
		Ref     string `json:"action_ref"`
		Outcome string `json:"outcome"`
	}
	var all list[cosignature]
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
	return r.audit.Remember("cosignatures", &all)
}

// requireCosigners checks that each action that succeeded was cosigned by a named key,
// and that each named key has cosigned a success.
func requireCosigners(r *run) error {
	keys, err := shell.PublicKeys(r.Context, "cosigner")
	if err != nil || len(keys) == 0 {
		return err
	}
	named := map[string]bool{}
	for _, key := range keys {
		named[hex.EncodeToString(key.Key)] = true
	}
	var lacking list[string]
	r.onAction(func(a *receipt.Action) {
		own := a.Intent.Agent == rules.OwnAgent && a.Intent.Type == rules.AnchorType && a.Intent.Payment == nil
		if a.State != receipt.Succeeded || own {
			return
		}
		if _, cosigners := r.audit.Vouchers(a); !slices.ContainsFunc(cosigners, func(key string) bool { return named[key] }) {
			lacking.add(a.Ref)
		}
	})
	r.onEnd(func(res *result) error {
		for _, key := range slices.Sorted(maps.Keys(named)) {
			if !r.audit.HasCosigned(key) {
				res.fail("not_cosigned", "the key %s has cosigned no success here", key)
			}
		}
		if lacking.Count > 0 {
			res.fail("not_cosigned", "none of your cosigners has signed the success of %s", count(lacking.Count, "action"))
		}
		lacking.report(res, "not_cosigned", "Not cosigned", func(ref string) string { return ref })
		return nil
	})
	return nil
}
