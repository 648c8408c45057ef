package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func agentPath(name string) string { return "/agent?name=" + url.QueryEscape(name) }

type agentRow struct {
	receipt.TrackRecord
	Figures figures
}

type agentPage struct {
	agentRow
	Mandates []*mandateRow
	Events   []timeline.Event
	// Seen counts the orders about the agent. Lifting a freeze names it, so as not to lift a later one.
	Seen int
}

func (v *visit) readAgent() (p agentPage, err error) {
	p.TrackRecord, err = v.log.TrackRecord(v.ctx, v.r.URL.Query().Get("name"))
	if errors.Is(err, chain.ErrNoAction) {
		return p, refusal{http.StatusNotFound, "The log has no such agent."}
	} else if err == nil {
		err = v.catchUp()
	}
	v.index.with(func() { p.Figures, p.Seen = v.index.books.agents.get(p.Agent), v.index.tree.orders.len(p.Agent) })
	return p, err
}

func (v *visit) agent() error {
	p, err := v.readAgent()
	if err != nil {
		return err
	}
	var ids []string
	var seqs []int64
	v.index.with(func() {
		ids, seqs = v.index.tree.held.latest(p.Agent, pageSize), v.index.tree.orders.latest(p.Agent, pageSize)
	})
	slices.Reverse(ids)
	if p.Mandates, err = v.mandateRows(ids, nil); err != nil {
		return err
	}
	if p.Events, err = v.history(seqs); err != nil {
		return err
	}
	v.Tab = "mandates"
	return v.render("agent", "Agent "+text.Shorten(p.Agent, 40), p)
}

// freeze stops an agent, or lets it go on. A form that is sent twice records once.
func (v *visit) freeze() error {
	p, err := v.readAgent()
	if err != nil {
		return err
	}
	control := v.Posted("control")
	reason, err := v.reason()
	switch {
	case err != nil:
	case control != "freeze" && control != "unfreeze":
		err = refusal{http.StatusBadRequest, "Say whether to freeze it or to unfreeze it."}
	case p.Frozen == (control == "freeze"):
	case control == "unfreeze" && v.Posted("seen") != fmt.Sprint(p.Seen):
		err = errChanged
	default:
		_, err = v.log.Append(v.ctx, receipt.Receipt{Kind: receipt.KindControl, Control: control, Target: p.Agent, Actor: v.Name, ReasonDigest: canon.SumText(reason)}, []byte(reason))
	}
	if err == nil {
		return v.redirect(agentPath(p.Agent))
	}
	v.explain(err)
	return v.agent()
}
