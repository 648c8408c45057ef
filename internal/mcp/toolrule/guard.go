package toolrule

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/receipt"
)

// logWait bounds the questions to the log about one call.
const logWait = 30 * time.Second

// LogContext returns a context for the log that ignores the caller's cancel. A claim
// that is interrupted may still be recorded, and then nobody would settle it.
func LogContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), logWait)
}

// A Guard claims tool calls in a log. It is safe for concurrent use.
type Guard struct {
	Log   *chain.Log
	Rules Rules
	// Base has the Agent, and the Scope, Mandate, Context, Lease, Wait and RepeatAfter of every
	// call whose rule gives none.
	Base chain.Intent

	unapproved sync.Map // from Call.Key to the id under which a call of mode always awaits approval
	respelled  sync.Map // what respellings has found, for each schema
}

// Claim asks leave to run a call. With no error the answer is Proceed, or Skip with
// the recorded result. Any error is a *Refusal.
func (g *Guard) Claim(ctx context.Context, c *Call) (chain.Answer, error) {
	answer, err := g.claim(ctx, c)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return answer, refusal
	}
	switch fault, _ := errors.AsType[*receipt.Error](err); {
	case err == nil || answer.Status == chain.Skip:
		return answer, nil
	case answer.Status != "" && answer.Status != chain.Proceed:
		return answer, refused(answer)
	case fault != nil && fault.Code == "bad_receipt":
		return answer, badCall(err)
	}
	return answer, Unanswered(err)
}

func (g *Guard) claim(caller context.Context, c *Call) (chain.Answer, error) {
	ctx, cancel := LogContext(caller)
	defer cancel()
	if c.Mode == Always {
		// An approval is of one fingerprint, so a call that awaits one keeps its id.
		c.Intent.ID = "call:" + rand.Text()
		if c.Intent.Secret != "" { // a call that is sent again, as to be signed, keeps its id
			c.Intent.ID = "call:" + canon.Sum([]byte("call id " + c.Intent.Secret))[:32]
		}
		if id, ok := g.unapproved.LoadAndDelete(c.Key); ok {
			c.Intent.ID = id.(string)
		}
	} else if err := g.stands(ctx, g.name(ctx, c)); err != nil {
		return chain.Answer{}, err
	} else {
		c.noteFormer()
	}
	in := c.Intent
	in.Wait = 0
	answer, err := g.Log.Claim(ctx, in)
	if c.Intent.Wait > 0 && (answer.Status == chain.Pending || answer.Code == "awaiting_approval") {
		if c.Waiting != nil {
			c.Waiting()
		}
		answer, err = g.Log.Claim(caller, c.Intent)
	}
	if err == nil && c.write != nil && c.write.guarded && !c.adopted {
		ctx, cancel := LogContext(caller)
		defer cancel()
		if err := g.recheck(ctx, c, answer); err != nil {
			return chain.Answer{}, err
		}
	}
	if answer.Status == chain.Skip {
		ctx, cancel := LogContext(caller)
		defer cancel()
		if err := g.checkExtras(ctx, c, answer.Ref); err != nil {
			return chain.Answer{}, err
		}
	}
	if c.Mode == Always && (answer.Request != "" || answer.ToSign != nil) {
		g.unapproved.Store(c.Key, in.ID)
	}
	return answer, err
}

// name settles the intent of a call that runs once.
func (g *Guard) name(ctx context.Context, c *Call) error {
	name := g.keepName
	if g.Rules.stripe {
		name = g.nameStripe
	}
	if err := name(ctx, c); err != nil || c.cites == "" {
		return err
	}
	return g.nameRepeat(ctx, c)
}

// stands returns err, or nil if err is a refusal by the tool rules and the log is a trial log,
// which stops nothing. The log is asked only then, so other calls pay nothing for this.
func (g *Guard) stands(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Cause != nil || g.Log == nil {
		return err
	}
	ctx, cancel := LogContext(ctx)
	defer cancel()
	if trial, _ := (*engine.Log)(g.Log).Trial(ctx); trial {
		return nil
	}
	return err
}

// unruled is, for a trial log, a call that its rule cannot read. It is recorded under the
// tool's name, without its arguments, and always runs.
func (g *Guard) unruled(t Tool, arguments json.RawMessage, refusal error) (*Call, error) {
	args, err := jsonval.ParseObject(arguments)
	if err != nil || g.stands(context.Background(), refusal) != nil {
		return nil, refusal
	}
	c := &Call{Tool: t, Mode: Always, Intent: g.Base, args: args, rule: &rule{Mode: Always, ClosedWorld: new(false)}}
	c.Intent.Type, c.Intent.Context.Tool, c.Intent.RepeatAfter = t.Name, t.Name, 0
	c.Key = string(jsonval.Encode([]any{t.Name, args}))
	return c, nil
}
