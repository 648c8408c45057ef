package service

// trial reports whether this is a trial log, for which a client drops the few checks of its own
// that could stop a call. It is false if the log cannot be asked, so that those checks stay.
func (c *call) trial() bool {
	if known := c.server.trial.Load(); known != nil {
		return *known
	}
	trial, err := c.log().Trial(c.ctx)
	if err == nil {
		c.server.trial.Store(&trial)
	}
	return trial
}
