package auditor

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const (
	barWidth    = 24
	redrawEvery = 100 * time.Millisecond
)

// A progress is a reader that draws how far it has come. It uses no escape
// codes, which some consoles lack.
type progress struct {
	in       io.Reader
	size     int64 // 0 for a pipe
	read     atomic.Int64
	terminal io.Writer
	drawn    time.Time
	width    int // of what is on the screen
}

// newProgress returns nil unless out is a terminal.
func newProgress(out, in *os.File) *progress {
	if !term.IsTerminal(int(out.Fd())) {
		return nil
	}
	p := &progress{in: in, terminal: out, drawn: time.Now()}
	if info, err := in.Stat(); err == nil && info.Mode().IsRegular() {
		p.size = info.Size()
	}
	return p
}

func (p *progress) Read(buf []byte) (int, error) {
	n, err := p.in.Read(buf)
	p.read.Add(int64(n))
	return n, err
}

func (p *progress) show(receipts int64) {
	if time.Since(p.drawn) < redrawEvery {
		return
	}
	line := count(receipts, "receipt")
	if p.size > 0 {
		percent := int(min(100, p.read.Load()*100/p.size))
		line = fmt.Sprintf("[%-*s] %3d%%  %s", barWidth, strings.Repeat("#", percent*barWidth/100), percent, line)
	}
	_, _ = fmt.Fprintf(p.terminal, "\r%s", line)
	p.drawn, p.width = time.Now(), len(line)
}

func (p *progress) clear() {
	if p.width > 0 {
		_, _ = fmt.Fprintf(p.terminal, "\r%*s\r", p.width, "")
	}
}
