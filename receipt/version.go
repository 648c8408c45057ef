package receipt

const newestVersion = 2

// Version returns the v that a receipt must have: 2 if it uses anything that version 1
// lacks, and else 1. So a log that uses nothing new can be read by any verifier.
func (r *Receipt) Version() int {
	m, g := r.Mandate, r.Grant
	switch {
	case r.AgentSignature != nil, r.Agent != "", r.ByAgent != "", r.Watch, r.Kind == KindRerun,
		g != nil && (g.Ancestors != nil || g.OtherApprovals != nil),
		r.Kind == KindAuthorization && r.Answer != "",
		r.Kind == KindRequest && r.BlockedBy != "",
		m != nil && (m.Parent != "" || m.MayDelegate || m.Delegates != nil || m.Approvals != 0),
		m != nil && (m.HoldSimilarMS != 0 || m.SimilarMargin != "" || m.SimilarBy != nil):
		return 2
	}
	return 1
}
