package reconcile

import "time"

// Hasten takes the pauses out of r, and gives it a steady clock that the test sets.
func (r *Reconciler) Hasten(uptime func() time.Duration) *Reconciler {
	r.gap, r.uptime = 0, uptime
	return r
}

type Schedule = schedule

func (s *schedule) Tick(refs ...string) []string { return s.tick(refs) }
