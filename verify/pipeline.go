package verify

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
)

// maxWorkers bounds the goroutines that parse and check signatures. The replay is
// serial and takes a quarter of the work, so more of them would only wait for it.
const maxWorkers = 4

// run reads on this goroutine, parses and checks signatures on several cores, and
// replays in order on one more. An error in reading or parsing takes its value's place
// in the chunk, so the fault that is reported is always the first in the file.
func (p *replay) run(ctx context.Context, r io.Reader) error {
	if p.state.Head.Size > 0 {
		if err := p.resume(); err != nil {
			return err
		}
	}
	// The genesis is checked before the workers start, because it names the key that they need.
	s, first := wire.NewScanner(text.Gunzip(r)), new(chunk)
	s.LongFirst = packet.CheckLong
	first.read(s, 1)
	if v := first.values[0]; v.err == nil && packet.Is(first.text) {
		if p.saved > 0 {
			return errors.New("a saved state goes on with an export, and this is a packet")
		}
		return atLine(v.line, cmp.Or(ctx.Err(), p.readPacket(first.text, s)))
	}
	first.parse()
	if err := p.consume(ctx, first); err != nil {
		return err
	}

	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	chunks := workers + 3
	free, toCheck, toReplay := make(chan *chunk, chunks), make(chan *chunk, chunks), make(chan *chunk, chunks)
	for range chunks {
		free <- new(chunk)
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { p.checkAhead(toCheck) })
	}
	var err error
	running.Go(func() {
		defer close(free) // ends the loop below, which reads
		for c := range toReplay {
			<-c.ready
			if err = p.consume(ctx, c); err != nil {
				return
			}
			free <- c
		}
	})
	for c := range free {
		more := c.read(s, maxAhead/chunks)
		toCheck <- c
		toReplay <- c
		if !more {
			break
		}
	}
	close(toCheck)
	close(toReplay)
	running.Wait()
	return err
}

func (p *replay) checkAhead(chunks <-chan *chunk) {
	for c := range chunks {
		c.parse()
		c.checkSignatures(*p.likelyKey.Load(), 0)
		close(c.ready)
	}
}

// consume replays a chunk.
func (p *replay) consume(ctx context.Context, c *chunk) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for i := range c.values {
		if err := p.step(c, i); err != nil {
			return atLine(c.values[i].line, err)
		}
	}
	p.likelyKey.Store(new(p.state.Head.Key))
	if p.opts.Progress != nil {
		p.opts.Progress(p.state.Head.Size)
	}
	return nil
}
