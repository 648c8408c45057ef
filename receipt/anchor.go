package receipt

import "github.com/counterfoil/counterfoil/internal/format/syntax"

// An Anchor is outside evidence that a checkpoint existed. It authorizes nothing.
type Anchor struct {
	Type string `json:"type"` // "witness", "rfc3161" or "evm"
	// Checkpoint is the signed note, with a witness's cosignatures if it is theirs.
	Checkpoint string `json:"checkpoint"`
	// Target names the witness, authority or chain. It holds no credential.
	Target string `json:"target,omitzero"`
	// Token is an RFC 3161 time-stamp token over the note's text, in base64.
	Token string `json:"token,omitzero"`

	// The transaction that carries the SHA-256 of the note's text.
	TxHash  string `json:"anchor_tx_hash,omitzero"`
	ChainID int64  `json:"chain_id,omitzero"`
	Block   int64  `json:"block,omitzero"`
	Account string `json:"account,omitzero"`
}

func checkAnchor(r *Receipt, c *syntax.Checker) {
	a := r.Anchor
	c.Need("anchor.type", a.Type)
	syntax.OneOf(c, "anchor.type", a.Type, "witness", "rfc3161", "evm")
	if a.Checkpoint == "" {
		c.Failf("anchor.checkpoint must not be empty")
	}
	c.Note("anchor.checkpoint", a.Checkpoint)
	c.Text("anchor.target", a.Target)
	c.Note("anchor.token", a.Token)
	c.Text("anchor.anchor_tx_hash", a.TxHash)
	c.Text("anchor.account", a.Account)
	onChain := a.TxHash != "" && a.ChainID > 0 && a.Block >= 0 && a.Account != ""
	offChain := a.TxHash == "" && a.ChainID == 0 && a.Account == "" && a.Block == 0
	if (a.Type == "rfc3161") != (a.Token != "") || a.Type == "evm" && !onChain || a.Type != "evm" && !offChain {
		c.Failf("an anchor of type %s must have the members of that type, and no others", a.Type)
	}
}
