package rules

// Named returns the action_ref last authorized under an agent's id, or "".
func (s *State) Named(agent, id string) (string, error) {
	found, _ := get[identity](s, hashed("id/", agent, id))
	return found.Ref, s.finish(nil)
}
