package report

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
)

const (
	secondsPerDay = 24 * 60 * 60
	maxBars       = 62
	colours       = 6 // that the style sheet has for agents, besides grey

	// The plot's place in the SVG's units, which page.html shares.
	plotLeft, plotWidth, plotBottom, plotHeight = 56.0, 800.0, 220.0, 208.0
)

// A chart is stacked bars: one for each day or run of days, a colour for each agent.
type chart struct {
	Step   string
	Blocks []block
	Levels []tick
	Dates  []tick
	Totals [][2]string // each bar's dates and sum
}

type block struct {
	X, Y, Width, Height float64
	Colour              int
	Title               string
}

type tick struct {
	At    float64
	Label string
}

// newChart returns nil if nothing was paid. Floats place the bars; every sum in words is exact.
func newChart(s *spend) *chart {
	agents := s.top(colours)
	first, last := int64(math.MaxInt64), int64(math.MinInt64)
	for _, a := range agents {
		for day := range a.days {
			first, last = min(first, day), max(last, day)
		}
	}
	if s.paid.Sign() == 0 {
		return nil
	}
	c, step := &chart{Step: "day"}, (last-first)/maxBars+1
	if step > 1 {
		step = (step + 6) / 7 * 7
		c.Step = fmt.Sprintf("%d days", step)
	}
	parts, totals := make([]map[int64]*big.Int, len(agents)), map[int64]*big.Int{}
	for i, a := range agents {
		parts[i] = map[int64]*big.Int{}
		for day, amount := range a.days {
			addTo(parts[i], (day-first)/step, amount)
			addTo(totals, (day-first)/step, amount)
		}
	}
	scale, bars := c.rule(totals, s.currency), (last-first)/step+1
	slot := plotWidth / float64(bars)
	width := min(slot*0.76, 64)
	for bar := range bars {
		start, middle, y := time.Unix((first+bar*step)*secondsPerDay, 0).UTC(), plotLeft+slot*(float64(bar)+0.5), plotBottom
		if bar%((bars+7)/8) == 0 {
			c.Dates = append(c.Dates, tick{round(middle), start.Format("2 Jan 2006")})
		}
		if totals[bar] == nil {
			continue
		}
		when := start.Format(time.DateOnly)
		if step > 1 {
			when += " to " + start.AddDate(0, 0, int(step)-1).Format(time.DateOnly)
		}
		c.Totals = append(c.Totals, [2]string{when, amountText(totals[bar], s.currency)})
		for i, a := range agents {
			if amount := parts[i][bar]; amount != nil {
				height := float(amount) * scale
				y -= height
				title := fmt.Sprintf("%s, %.24s: %s", when, agentName(a.name), amountText(amount, s.currency))
				c.Blocks = append(c.Blocks, block{round(middle - width/2), round(y), round(width), round(height), colourOf(i, a.name), title})
			}
		}
	}
	return c
}

// rule adds grid lines at round amounts, up to the tallest bar, and returns the height
// of one minor unit.
func (c *chart) rule(totals map[int64]*big.Int, currency string) float64 {
	tallest := 1.0
	for _, amount := range totals {
		tallest = max(tallest, float(amount))
	}
	step := math.Pow(10, math.Floor(math.Log10(tallest/4)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor*5 >= tallest {
			step = max(1, step*factor)
			break
		}
	}
	places, _ := money.Decimals(currency)
	levels := math.Ceil(tallest / step)
	for i := 0.0; i <= levels; i++ {
		c.Levels = append(c.Levels, tick{round(plotBottom - plotHeight*i/levels), short(i * step / math.Pow10(places))})
	}
	return plotHeight / (levels * step)
}

func short(n float64) string {
	for _, suffix := range []string{"", "k", "M", "B", "T"} {
		if n < 1000 {
			return strconv.FormatFloat(n, 'g', 4, 64) + suffix
		}
		n /= 1000
	}
	return strconv.FormatFloat(n*1e15, 'g', 2, 64)
}

func float(n *big.Int) float64 {
	f, _ := n.Float64()
	return min(f, 1e300)
}

func round(f float64) float64 { return math.Round(f*10) / 10 }

func colourOf(rank int, agent string) int {
	if agent == others {
		return colours
	}
	return min(rank, colours)
}
