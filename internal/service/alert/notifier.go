package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/money"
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
	// Report is called after each try.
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
			if !healthy || early || n.Told.keys[key] || s.Time.Before(n.retries[key].at) || ctx.Err() != nil {
				continue
			}
			if healthy = n.send(ctx, channel, s, item); !healthy {
				pause := min(max(2*n.retries[key].pause, firstRetry), lastRetry)
				n.retries[key] = retry{s.Time.Add(pause), pause}
			} else if err := n.Told.add(key); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(n.retries, func(key string, _ retry) bool { return !waiting[key] })
	return n.Told.keep(waiting)
}

func (n *Notifier) send(ctx context.Context, channel Channel, s *Summary, item *Item) bool {
	link := n.Console + item.Path()
	message, err := json.Marshal(struct {
		*Item
		Log  string `json:"log"`
		Link string `json:"link"`
		Text string `json:"text"`
	}{item, s.Log, link, headline(item) + " " + link})
	if err == nil {
		// A shutdown lets the message finish, or a restart would send it again.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTime)
		defer cancel()
		err = channel.send(ctx, append(message, '\n'))
	}
	n.Report(channel.Name, item, err)
	return err == nil
}

// headline holds no word of an agent's, since chat programs read markup in it.
func headline(item *Item) string {
	what := "An action"
	if _, known := money.Decimals(item.Currency); known && item.Amount != "" {
		what = "A payment of " + money.Format(item.Amount, item.Currency)
	} else if item.Currency != "" {
		what = "A payment"
	}
	if item.Kind == Approval {
		return what + " waits for approval."
	}
	return fmt.Sprintf("%s is %s, and needs a person.", what, item.Kind)
}
