package audit

import "time"

// Tie notes the date of a payment's row in a statement, for the next period's run.
// With Tied, it makes an Audit a statement.Ties.
func (a *Audit) Tie(ref string, readings []time.Time) { a.memory.Note(tieNote+ref, &readings) }

// Tied returns what Tie was last given for a payment, in this run or one that it resumes.
func (a *Audit) Tied(ref string) []time.Time { return recall[[]time.Time](a, tieNote+ref) }
