package engine

import (
	"context"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	askHead = question[none, rules.Head]{name: "head",
		answer: func(v *view, _ none) (rules.Head, error) { return v.state.Head, nil }}
	askKey         = question[none, keys.Public]{name: "key", answer: (*view).key, route: (*remote).firstKey}
	askTally       = question[none, Tally]{name: "tally", answer: (*view).tally}
	askTrackRecord = question[string, receipt.TrackRecord]{name: "track-record", route: (*remote).trackRecord,
		answer: func(v *view, agent string) (receipt.TrackRecord, error) { return v.state.TrackRecord(agent) }}
	askTrackRecords = question[span, []receipt.TrackRecord]{name: "track-records",
		answer: func(v *view, s span) ([]receipt.TrackRecord, error) {
			return each(s, v.state.Head.Agents, v.state.NthTrackRecord)
		}}
)

// Head returns the log's size, name and counts.
func (l *Log) Head(ctx context.Context) (rules.Head, error) { return askHead.of(ctx, l, none{}) }

// Key returns the log's first public key.
func (l *Log) Key(ctx context.Context) (keys.Public, error) { return askKey.of(ctx, l, none{}) }

func (v *view) key(none) (keys.Public, error) {
	return keys.Public{Name: v.state.Head.FirstName, Key: rules.PublicKey(v.state.Head.FirstKey)}, nil
}

// A Tally counts what a log holds.
type Tally struct {
	Receipts int64                    `json:"receipts"`
	Actions  map[receipt.Status]int64 `json:"actions"`
	// Oldest is the first claim of the oldest action that is unknown or disputed.
	Oldest time.Time `json:"oldest,omitzero"`
}

// Tally counts the log's actions by state.
func (l *Log) Tally(ctx context.Context) (Tally, error) { return askTally.of(ctx, l, none{}) }

func (v *view) tally(none) (Tally, error) {
	head := &v.state.Head
	t := Tally{Receipts: head.Size, Actions: map[receipt.Status]int64{
		receipt.Succeeded: head.Succeeded, receipt.Failed: head.Failed, receipt.Pending: 0, receipt.Unknown: 0, receipt.Disputed: 0}}
	open, err := v.open()
	for _, a := range open {
		state := a.stateAt(v.now)
		if t.Actions[state]++; state != receipt.Pending && (t.Oldest.IsZero() || a.created.Before(t.Oldest)) {
			t.Oldest = a.created
		}
	}
	return t, err
}

// TrackRecord returns an agent's track record, or [ErrNoAction].
func (l *Log) TrackRecord(ctx context.Context, agent string) (receipt.TrackRecord, error) {
	return askTrackRecord.of(ctx, l, agent)
}

// TrackRecords returns those of the agents numbered [from, to) in order of appearance.
func (l *Log) TrackRecords(ctx context.Context, from, to int64) ([]receipt.TrackRecord, error) {
	return askTrackRecords.of(ctx, l, span{from, to})
}
