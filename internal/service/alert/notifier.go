package alert

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
)

const (
	lookEvery  = 2 * time.Second
	firstRetry = 5 * time.Second
	lastRetry  = 10 * time.Minute
)

// A Notifier tells each channel of each item once. It tries again for as long as
// the item waits.
type Notifier struct {
	Log      *chain.Log
	Channels []Channel
	Told     *Ledger
	// Console is the URL that links start with. After is how long an item waits untold.
	Console string
	After   time.Duration
	// Report is called after each try. An item that no longer waits has only its ID.
	Report func(channel string, item *Item, err error)

	retries map[string]retry
}

type retry struct {
	at    time.Time
	pause time.Duration
}

// Watch notifies until ctx ends, and gives failed the errors of the log and the ledger.
func (n *Notifier) Watch(ctx context.Context, failed func(error)) {
	for {
		if err := n.round(ctx); err != nil && ctx.Err() == nil {
			failed(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
	}
}

func (n *Notifier) round(ctx context.Context) error {
	s, err := Read(ctx, n.Log)
	if err != nil {
		return err
	}
	if n.retries == nil {
		n.retries = map[string]retry{}
	}
	waiting := map[string]bool{}
	for _, channel := range n.Channels {
		healthy := true // one failure a round, so that a dead channel cannot hold up the other
		for i := range s.Items {
			item := &s.Items[i]
			key := channel.Name + " " + item.ID
			waiting[key] = true
			early := n.After > 0 && s.Time.Sub(item.Since) < n.After
			if !healthy || early || n.Told.keys[key] || !n.due(key, s.Time) || ctx.Err() != nil {
				continue
			}
			m := newMessage(item, s.Log, n.Console)
			if healthy = n.try(ctx, channel.Name, item, s.Time, func(ctx context.Context) error { return channel.send(ctx, m) }); !healthy {
				continue
			}
			if err := n.Told.add(key); err != nil {
				return err
			}
		}
		if channel.end != nil {
			n.closeEnded(ctx, channel, s.Time, waiting, healthy)
		}
	}
	maps.DeleteFunc(n.retries, func(key string, _ retry) bool { return !waiting[key] })
	return n.Told.keep(waiting)
}

// due reports whether a message's pause after a failure is over.
func (n *Notifier) due(key string, now time.Time) bool { return !now.Before(n.retries[key].at) }

// try makes one try at a message, and reports whether it was delivered.
func (n *Notifier) try(ctx context.Context, channel string, item *Item, now time.Time, send func(context.Context) error) bool {
	// A shutdown lets the message finish, or a restart would send it again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTime)
	defer cancel()
	err := send(ctx)
	if n.Report(channel, item, err); err != nil {
		key := channel + " " + item.ID
		pause := min(max(2*n.retries[key].pause, firstRetry), lastRetry)
		n.retries[key] = retry{now.Add(pause), pause}
	}
	return err == nil
}

// closeEnded tells a channel that keeps incidents of each item that no longer waits. One
// that it could not tell is added to kept, so that it stays in the ledger for another try.
func (n *Notifier) closeEnded(ctx context.Context, channel Channel, now time.Time, kept map[string]bool, healthy bool) {
	for key := range n.Told.keys {
		id, ours := strings.CutPrefix(key, channel.Name+" ")
		if !ours || kept[key] {
			continue
		}
		if kept[key] = true; healthy && n.due(key, now) && ctx.Err() == nil {
			healthy = n.try(ctx, channel.Name, &Item{ID: id}, now, func(ctx context.Context) error { return channel.end(ctx, id) })
			kept[key] = !healthy
		}
	}
}
