package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/system/endpoint"
	"github.com/counterfoil/counterfoil/internal/system/script"
	"github.com/counterfoil/counterfoil/internal/text"
)

const sendTime = 15 * time.Second

// PagerDutyURL is that of the Events API v2 in PagerDuty's US region.
const PagerDutyURL = "https://events.pagerduty.com/v2/enqueue"

// A Channel carries a message to a person.
type Channel struct {
	Name string
	send func(context.Context, *message) error
	// end, if set, says that the item with this ID no longer waits.
	end func(ctx context.Context, id string) error
}

// Webhook posts to a URL, which may hold a secret: no error quotes it.
func Webhook(address string) (Channel, error) {
	return posting("webhook", address, func(m *message) any { return m })
}

// Slack posts to an incoming webhook.
func Slack(address string) (Channel, error) { return posting("slack", address, (*message).forSlack) }

// Discord posts to a channel's webhook.
func Discord(address string) (Channel, error) {
	if u, err := url.Parse(strings.TrimSpace(address)); err == nil {
		query := u.Query()
		query.Set("wait", "true") // without it, a message that Discord drops is no error
		u.RawQuery = query.Encode()
		address = u.String()
	}
	return posting("discord", address, (*message).forDiscord)
}

var integrationKey = text.Pattern(`^[0-9A-Za-z]{32}$`)

// PagerDuty opens an alert for each item, and resolves it when the item no longer waits.
func PagerDuty(address, key string) (Channel, error) {
	if key = strings.TrimSpace(key); !integrationKey().MatchString(key) {
		return Channel{}, errors.New("expected the integration key of an Events API v2 integration, which is 32 letters and digits")
	}
	to, err := endpoint.Parse(address)
	enqueue := func(ctx context.Context, event object) error {
		event["routing_key"] = key
		if err := post(ctx, to, event); err != nil {
			return errors.New(strings.ReplaceAll(err.Error(), key, "***"))
		}
		return nil
	}
	return Channel{Name: "pagerduty",
		send: func(ctx context.Context, m *message) error { return enqueue(ctx, m.forPagerDuty()) },
		end: func(ctx context.Context, id string) error {
			return enqueue(ctx, object{"event_action": "resolve", "dedup_key": id})
		},
	}, err
}

func posting(name, address string, shape func(*message) any) (Channel, error) {
	to, err := endpoint.Parse(address)
	return Channel{Name: name, send: func(ctx context.Context, m *message) error { return post(ctx, to, shape(m)) }}, err
}

func post(ctx context.Context, to endpoint.Endpoint, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	status, reply, err := to.Post(ctx, "", "application/json", append(data, '\n'), 1<<20)
	if err == nil && status/100 != 2 {
		err = fmt.Errorf("%s answered %d: %s", to, status, to.Quote(string(reply)))
	}
	return err
}

// Command runs a shell command, with the message on its stdin and nowhere else.
func Command(line string) Channel {
	return Channel{Name: "command", send: func(ctx context.Context, m *message) error {
		data, err := json.Marshal(m)
		if err != nil {
			return err
		}
		if _, said, err := script.Run(ctx, line, append(data, '\n'), 200); err != nil {
			return fmt.Errorf("the command failed: %w: %s", err, bytes.TrimSpace(said))
		}
		return nil
	}}
}
