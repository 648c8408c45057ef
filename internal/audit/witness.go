package audit

import (
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// VouchersIn is [Audit.Vouchers] for a reader who has one action's receipts, in order, and
// has not replayed the log.
func VouchersIn(action *receipt.Action, entries []*wire.Entry) (vouchers []Voucher) {
	if action.State != receipt.Succeeded && action.State != receipt.Failed {
		return nil
	}
	standing := map[string]bool{} // the reports of the success that stands
	for _, e := range entries {
		r, v := &e.Receipt, voucherOf(&e.Receipt)
		switch implied := impliedState[r.Status]; {
		case r.Attempt > 0:
			vouchers, standing = nil, map[string]bool{}
		case r.Kind == receipt.KindCosignature && standing[r.Outcome]:
			v = Voucher(r.Role)
		case implied != action.State:
			if implied != "" || r.Status == receipt.Mismatched { // the state was another after this
				vouchers = nil
			}
			continue
		case implied == receipt.Succeeded:
			standing[e.ID] = r.ProviderID == "" || r.ProviderID == action.ProviderID
		}
		if v != "" && !slices.Contains(vouchers, v) {
			vouchers = append(vouchers, v)
		}
	}
	return vouchers
}
