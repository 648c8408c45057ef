package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/system/fair"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxConnections bounds one guest's connections; more calls wait their turn.
const maxConnections = 128

var (
	// errGone means that nobody replied. The call may or may not have taken effect.
	errGone     = errors.New("the log's holder does not answer on its socket")
	errBadReply = errors.New("the reply of the process that holds the log cannot be read")
)

// A guest is the backend that passes each call to a folder's holder, once.
type guest struct {
	folder    *disk.Folder
	name      string // tells it from the holder's other guests
	transport *http.Transport
}

// newGuest connects to nothing until the first call.
func newGuest(folder *disk.Folder) *guest {
	dial := func(ctx context.Context, _, _ string) (c net.Conn, err error) {
		err = withAddress(folder.Path(), func(address string) (err error) {
			c, err = new(net.Dialer).DialContext(ctx, "unix", address)
			return err
		})
		return c, folder.Explain(err)
	}
	return &guest{folder, rand.Text(), &http.Transport{DialContext: dial, DisableCompression: true, MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections}}
}

// call sends a message to one of the holder's calls, and reads the reply into what reply points to.
func (g *guest) call(ctx context.Context, call string, message, reply any) error {
	data, err := jsonval.Marshal(message)
	if err != nil {
		return invalid(err)
	} else if len(data) > maxMessage {
		return errors.New("the message is past the limit of 128 MiB")
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, data, err := g.post(waiting, call, data)
	switch {
	case err == nil && status == http.StatusOK && json.Unmarshal(data, reply) == nil:
		return nil
	case err == nil:
		if failure := new(api.Error); json.Unmarshal(data, failure) == nil && failure.Code != "" {
			return failure
		}
		return errBadReply
	case ctx.Err() != nil:
		return ctx.Err()
	case waiting.Err() != nil:
		return fmt.Errorf("the process that holds %s has not answered for %v; is it stopped, or of another version?", g.folder.Name(), patience)
	}
	g.transport.CloseIdleConnections()
	return fmt.Errorf("%w: %w", errGone, err)
}

func (g *guest) post(ctx context.Context, call string, data []byte) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://holder/"+call, bytes.NewReader(data))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set(callerHeader, g.name+" "+url.QueryEscape(fair.Who(ctx)))
	reply, err := g.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	if err := fair.Reserve(ctx, reply.ContentLength); err != nil {
		return 0, nil, err
	}
	data = make([]byte, max(reply.ContentLength, 0)) // the holder always gives it
	_, err = io.ReadFull(reply.Body, data)
	return reply.StatusCode, data, err
}

func (g *guest) claim(ctx context.Context, req *Request) (answer Answer, err error) {
	err = g.call(ctx, "claim", &guestClaim{req.message(), req.quiet, req.recheck}, &answer)
	if err != nil || answer.Status == "" {
		return Answer{}, cmp.Or(err, errBadReply)
	}
	return answer, nil
}

func (g *guest) append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (out api.Appended, err error) {
	err = g.call(ctx, "append", api.NewDraft(draft, bodies), &out)
	return out, err
}

func (g *guest) erase(ctx context.Context, drafts []receipt.Receipt) error {
	return g.call(ctx, "erase", &guestErasure{drafts}, new(none))
}

func (g *guest) ask(ctx context.Context, in *inquiry) error {
	return g.call(ctx, "question", in, in.reply)
}

func (g *guest) read(ctx context.Context, call string, what guestRead) (data []byte, err error) {
	err = g.call(ctx, call, &what, &data)
	return data, err
}

func (g *guest) checkpoint(ctx context.Context) ([]byte, error) {
	return g.read(ctx, "checkpoint", guestRead{})
}

func (g *guest) Get(ctx context.Context, key string) ([]byte, error) {
	return g.read(ctx, "record", guestRead{Key: []byte(key)})
}

func (g *guest) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	return g.read(ctx, "body", guestRead{Ref: ref, Digest: digest})
}

func (g *guest) Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	for from < to {
		page, err := g.read(ctx, "lines", guestRead{From: from, To: to})
		if err != nil || len(page) == 0 {
			return cmp.Or(err, errBadReply)
		}
		for line := range bytes.Lines(page) {
			if err := fn(line[:len(line)-1]); err != nil {
				return err
			}
			from++
		}
	}
	return nil
}

func (g *guest) Close() error {
	g.transport.CloseIdleConnections()
	return nil
}
