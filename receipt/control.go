package receipt

import "github.com/counterfoil/counterfoil/internal/format/syntax"

func checkControl(r *Receipt, c *syntax.Checker) {
	switch r.Control {
	case "revoke", "release", "freeze", "unfreeze": // a mandate, or an agent
		c.Need("target", r.Target)
	case "trust", "distrust": // a key
		c.Need("target", r.Target)
		c.Hex("target", r.Target)
		syntax.OneOf(c, "role", r.Role, "owner", "cosigner", "agent")
	case "require", "waive", "seal", "lift": // the whole log
		if r.Target != "" {
			c.Failf("the control %s takes no target", r.Control)
		}
	default:
		c.Failf("there is no control %.40q", r.Control)
	}
	if (r.Control == "trust" || r.Control == "distrust") != (r.Role != "") {
		c.Failf("a role goes with trust and distrust, and only with them")
	}
	c.Text("agent_id", r.Agent)
	c.Text("by_agent", r.ByAgent)
	if (r.Role == "agent") != (r.Agent != "") {
		c.Failf("agent_id goes with the role agent, and only with it")
	}
	if r.ByAgent != "" && r.Control != "revoke" {
		c.Failf("the only control that an agent can give is revoke")
	}
}

func checkErasure(r *Receipt, c *syntax.Checker) {
	c.Hex("target", r.Target)
	if (r.Ref == "") == (r.Target == "") {
		c.Failf("an erasure has either an action_ref or a target")
	}
}

func checkRestore(r *Receipt, c *syntax.Checker) {
	c.Note("lost", r.Lost)
	if (r.Name == "") != (r.Lost == "") {
		c.Failf("a successor has both a new name and the checkpoint that was lost")
	}
}
