package toolrule

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// stands returns err, unless it is the rules' own refusal and the log is a trial log,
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
