package toolrule

import "context"

// Recall readies for Sort a call that was claimed in an earlier request, and has now been read again.
func (g *Guard) Recall(ctx context.Context, c *Call) (err error) {
	if !g.Rules.stripe {
		return nil
	}
	if c.write, err = readWrite(c.Tool.Name, c.args); err != nil || !c.write.guarded {
		return err
	}
	return g.price(ctx, c)
}
