package alert

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
)

const (
	// LookEvery is how often a log that is in use is worth a round.
	LookEvery  = 2 * time.Second
	firstRetry = 5 * time.Second
	lastRetry  = 10 * time.Minute
)

// A Notifier tells each channel of each item once. It tries again for as long as
// the item waits.
type Notifier struct {
	Channels []Channel
	Told     *Sent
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

// Round sends what is due. It returns when it next has something to send, or the zero
// time if it has nothing until the log changes or a lease ends.
func (n *Notifier) Round(ctx context.Context, log *chain.Log) (next time.Time, err error) {
	s, err := Read(ctx, log)
	if err == nil {
		err = n.tell(ctx, s)
	}
	if err != nil {
		return time.Now().Add(firstRetry), err
	}
	owe := func(key string, from time.Time) {
		if retry := n.retries[key].at; retry.After(from) {
			from = retry
		}
		if next.IsZero() || from.Before(next) {
			next = from
		}
	}
	soon := s.Time.Add(LookEvery)
	for _, channel := range n.Channels {
		for i := range s.Items {
			if key := channel.Name + " " + s.Items[i].ID; !n.Told.keys[key] {
				owe(key, soon.Add(max(0, s.Items[i].Since.Add(n.After).Sub(soon))))
			}
		}
	}
	for key := range n.retries { // the incidents that could not be closed are among them
		owe(key, soon)
	}
	return next, nil
}

func (n *Notifier) tell(ctx context.Context, s *Summary) error {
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
	key := channel + " " + item.ID
	if n.Report(channel, item, err); err == nil {
		delete(n.retries, key)
	} else {
		pause := min(max(2*n.retries[key].pause, firstRetry), lastRetry)
		n.retries[key] = retry{now.Add(pause), pause}
	}
	return err == nil
}

// closeEnded tells a channel that keeps incidents of each item that no longer waits. One
// that it could not tell is added to kept, so that it stays in the file for another try.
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
