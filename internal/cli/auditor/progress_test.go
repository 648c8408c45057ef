package auditor

import (
	"io"
	"strings"
	"testing"
)

func TestProgressDrawsAndClears(t *testing.T) {
	var screen strings.Builder
	p := &progress{in: strings.NewReader("half"), size: 8, terminal: &screen}
	if _, err := io.ReadAll(p); err != nil {
		t.Fatal(err)
	}
	p.show(7)
	p.clear()
	const bar = "[############            ]  50%  7 receipts"
	if want := "\r" + bar + "\r" + strings.Repeat(" ", len(bar)) + "\r"; screen.String() != want {
		t.Errorf("got %q", &screen)
	}
}
