package chain

import (
	"context"
	"io"
)

// Checkpoint returns the log's name, size and root as a signed C2SP note. Whoever
// keeps one can later tell if anything before it was dropped or rewritten.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) { return l.engine().Checkpoint(ctx) }

// Export writes the log as JSON Lines, ending with a checkpoint. It holds no
// bodies. Claims go on while it runs.
func (l *Log) Export(ctx context.Context, w io.Writer) error { return l.engine().Export(ctx, w) }

// ExportSince is [Log.Export] without the receipts that an earlier checkpoint covers,
// for an auditor who has kept the verifier's state. The checkpoint is a signed note,
// or an export or its last line. One that this log does not extend is refused.
func (l *Log) ExportSince(ctx context.Context, w io.Writer, checkpoint []byte) error {
	return l.engine().ExportSince(ctx, w, checkpoint)
}

// ProveOptions adjust [Log.Prove]. The zero value, or nil, gives receipts only.
type ProveOptions struct {
	// Bodies adds the arguments and the result, if the log has them.
	Bodies bool
}

// Prove returns a packet: the evidence for one action and no other, which package
// verify checks offline. An action with no receipt has no proof: see [ErrNoAction].
func (l *Log) Prove(ctx context.Context, ref string, opts *ProveOptions) ([]byte, error) {
	return l.engine().Prove(ctx, ref, opts != nil && opts.Bodies)
}
