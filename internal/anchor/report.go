package anchor

import (
	"context"
	"io"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/verify"
)

// A Report is the verdict on an export, once compared with a blockchain.
type Report struct {
	Valid       bool           `json:"valid"`
	Verdict     verify.Verdict `json:"verdict"`
	Error       *verify.Error  `json:"error,omitzero"`
	Receipts    int64          `json:"receipts"`
	*Comparison                // nil if the export failed before the blockchain was read
	// Beyond counts the receipts that no anchor covers.
	Beyond     int64    `json:"beyond"`
	NotChecked []string `json:"not_checked,omitzero"`
}

// Verify checks an export or a packet offline, and then against the blockchain.
// An error means that it could not check.
func (c Check) Verify(ctx context.Context, export io.Reader, opts verify.Options) (*Report, error) {
	history := NewHistory()
	defer history.Close()
	opts.Receipt = history.Add
	offline, _ := verify.Read(ctx, export, opts) // the report holds the error
	r := &Report{Valid: offline.Valid, Verdict: offline.Verdict, Error: offline.Error, Receipts: offline.Receipts}
	if !r.Valid && r.Verdict != verify.Consistent {
		return r, nil
	}
	history.Packet = offline.Packet != nil
	var err error
	if r.Comparison, err = c.Run(ctx, history); err != nil {
		return nil, err
	}
	r.Beyond = history.Beyond(r.Reach)
	if fault := r.Fault(); fault != nil {
		r.Valid, r.Verdict, r.Error = false, verify.Invalid, &verify.Error{Code: wire.Code(fault), Cause: fault.Error()}
	}
	if len(c.Accounts) == 0 {
		r.NotChecked = append(r.NotChecked, "that the account is the log's: no --account was given, and a rewritten log could name another, or none")
	}
	if history.Packet {
		r.NotChecked = append(r.NotChecked, "the account's other anchors: that takes a whole export")
	}
	r.NotChecked = append(r.NotChecked, "that the node tells the truth about the chain", "witnesses and time stamps: use verify")
	return r, nil
}
