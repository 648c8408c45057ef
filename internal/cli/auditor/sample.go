package auditor

import "fmt"

// A list in a report has this many items at most, however long the log.
const (
	sampleJSON = 100
	sampleText = 10
)

// A sample counts things, and keeps the first of them.
type sample[T any] struct {
	Count int64 `json:"count"`
	First []T   `json:"first"`
}

func (s *sample[T]) add(item T) {
	if s.Count++; len(s.First) < sampleJSON {
		s.First = append(s.First, item)
	}
}

func (s *sample[T]) lines(describe func(T) string) (lines []string) {
	for _, item := range s.First[:min(len(s.First), sampleText)] {
		lines = append(lines, describe(item))
	}
	if more := s.Count - int64(len(lines)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// report adds the sample to a result, unless it is empty.
func (s *sample[T]) report(res *result, member, title string, describe func(T) string) {
	if s.Count > 0 {
		res.add(member, s, title, s.lines(describe)...)
	}
}
