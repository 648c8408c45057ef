package auditor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit/sample"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
)

func startSample(r *run) error {
	plan := sample.Plan{Size: r.Int("sample"), Seed: r.String("seed"), Weighted: r.Bool("weighted"), Filter: r.filter}
	switch {
	case !slices.ContainsFunc([]string{"sample", "seed", "weighted", "packets"}, r.IsSet):
		return nil
	case plan.Size < 1 || plan.Size > sample.MaxSize:
		return fmt.Errorf("a sample needs --sample, with a number of actions from 1 to %d", sample.MaxSize)
	case strings.TrimSpace(plan.Seed) == "":
		return errors.New("--sample needs a --seed: any text that the log's owner could not know when they exported")
	}
	var drawn *sample.Sample
	r.onEnd(func(res *result) (err error) {
		if err = needsExport("sample", res); err == nil {
			drawn, err = sample.Draw(r.Context.Context, r.audit, plan)
		}
		if err == nil {
			res.add("sample", drawn, "Sample", sampleLines(drawn)...)
		}
		return err
	})
	if !r.IsSet("packets") {
		return nil
	}
	dir, removeIfEmpty, err := newFolder(r, "packets")
	if err != nil {
		return err
	}
	r.audit.KeepReceipts()
	r.onClose(func(res *result) error {
		defer removeIfEmpty()
		if !r.mayWrite("packets", res) {
			return nil
		}
		res.add("packets", map[string]any{"folder": dir, "count": len(drawn.Drawn)}, "Packets", fmt.Sprintf("%d written to %s", len(drawn.Drawn), dir))
		return r.writePackets(dir, drawn.Drawn)
	})
	return nil
}

func sampleLines(s *sample.Sample) []string {
	how, of := "evenly", "action"
	if s.Weighted {
		how, of = "by amount", "payment"
	}
	lines := []string{fmt.Sprintf("%d of %s, drawn %s with the seed %q%s", len(s.Drawn), count(s.Population, of), how, s.Seed, within(s.Filter))}
	if s.Earlier > 0 {
		lines = append(lines, fmt.Sprintf("left out: %s that began before this part of the log; to include them, draw from a whole export", count(s.Earlier, of)))
	}
	for _, p := range s.Drawn {
		lines = append(lines, text.Joined("  ", p.Ref, timeline.When(p.Time), string(p.State), money.Format(p.Amount, p.Currency)))
	}
	return lines
}

// writePackets refuses a folder that holds other packets, which would pass for part of this sample.
func (r *run) writePackets(dir string, picks []sample.Pick) error {
	names := map[string]bool{}
	for _, p := range picks {
		names[p.Ref+".json"] = true
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("--packets: %w", err)
	}
	for _, e := range entries {
		if packetName().MatchString(e.Name()) && !names[e.Name()] {
			return fmt.Errorf("--packets: %s holds the packets of another sample; give a new folder", dir)
		}
	}
	for _, p := range picks {
		packet, err := r.audit.Packet(p.Ref)
		if err != nil {
			return fmt.Errorf("the packet of %s: %w", p.Ref, err)
		}
		out, err := newOutputAt(r, "packets", filepath.Join(dir, p.Ref+".json"))
		if err != nil {
			return err
		}
		if err := out.Commit(shell.JSON(out, json.RawMessage(packet))); err != nil {
			return err
		}
	}
	return nil
}

var packetName = text.Pattern(`^[0-9a-f]{64}\.json$`)
