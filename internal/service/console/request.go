package console

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// decisionLife is how long an approval can be used.
const decisionLife = 24 * time.Hour

type requestPage struct {
	receipt.Request
	Facts             []timeline.Fact
	Amount, Why, Args string
	Account           receipt.Account
	Record            receipt.TrackRecord
	// Open says that it waits, or that its approval can still be withdrawn.
	Open bool
	// Obstacle says why it cannot be decided here.
	Obstacle string
}

func (v *visit) readRequest() (*requestPage, error) {
	r, err := v.engine().Request(v.ctx, strings.ToLower(v.r.PathValue("id")))
	if wire.Code(err) != "" {
		return nil, refusal{http.StatusNotFound, "The log has no such request."}
	} else if err != nil {
		return nil, err
	}
	p := &requestPage{Request: r, Facts: timeline.Facts(&r.Intent), Why: alert.Why(&r)}
	if pay := r.Intent.Payment; pay != nil {
		p.Amount = amount(cmp.Or(r.Grant.Amount, pay.Amount), pay.Currency)
	}
	args, argsErr := v.log.Body(v.ctx, r.Fingerprint, r.Intent.ArgsDigest)
	waiting, waitingErr := v.log.Requests(v.ctx)
	budget, err := v.engine().Account(v.ctx, r.Grant.Mandate)
	if p.Account, err = budget.Account, cmp.Or(err, argsErr, waitingErr); err != nil {
		return nil, err
	}
	p.Args = cmp.Or(readable(args), timeline.Prefixed("not kept; digest ", r.Intent.ArgsDigest))
	p.Open = r.State == receipt.Approved && v.Now.Before(r.Expires) || slices.ContainsFunc(waiting, func(w receipt.Request) bool { return w.ID == r.ID })
	if v.config.Approver == nil {
		p.Obstacle = "This service holds no approver's key: it was started without --approver-key."
	} else if key, _ := v.config.Approver.Public().(ed25519.PublicKey); !slices.Contains(p.Account.Mandate.Approvers, hex.EncodeToString(key)) {
		p.Obstacle = "The mandate does not name the key that this service holds."
	}
	p.Record, err = v.log.TrackRecord(v.ctx, r.Intent.Agent)
	return p, err
}

// readable cuts nothing short: the approver signs all of it. Arguments that are
// long, or so deep that indenting would swell them, stay as they are.
func readable(args []byte) string {
	var indented bytes.Buffer
	if len(args) > maxForm || json.Indent(&indented, args, "", "  ") != nil || indented.Len() > 4*maxForm {
		return text.Safe(string(args))
	}
	lines := strings.Split(indented.String(), "\n")
	for i := range lines {
		lines[i] = text.Safe(lines[i])
	}
	return strings.Join(lines, "\n")
}

func (v *visit) request() error {
	p, err := v.readRequest()
	if err != nil {
		return err
	}
	v.Tab = "needs"
	return v.render("request", "Request "+p.ID[:8], p)
}

func (v *visit) decide() error {
	p, err := v.readRequest()
	if err != nil {
		return err
	}
	switch status := receipt.Status(v.Posted("status")); {
	case p.ID != v.r.PathValue("id") || string(p.State) != v.Posted("state") || !p.Open:
		err = errChanged
	case p.Obstacle != "":
		err = refusal{http.StatusConflict, p.Obstacle}
	default:
		err = v.log.Decide(v.ctx, p.Request, chain.Decision{Status: status, Approver: v.config.Approver,
			Expires: v.Now.Add(decisionLife).Truncate(time.Second), Reason: v.Posted("reason"), Actor: v.Name})
	}
	if err == nil {
		return v.redirect("/requests/" + p.ID)
	}
	v.explain(err)
	return v.request()
}
