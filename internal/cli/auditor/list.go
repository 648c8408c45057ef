package auditor

import "fmt"

// A list in a report has this many items at most, however long the log.
const (
	listedInJSON = 100
	listedInText = 10
)

// A list counts things, and keeps the first of them.
type list[T any] struct {
	Count int64 `json:"count"`
	First []T   `json:"first"`
}

func (l *list[T]) add(item T) {
	if l.Count++; len(l.First) < listedInJSON {
		l.First = append(l.First, item)
	}
}

func (l *list[T]) lines(describe func(T) string) (lines []string) {
	for _, item := range l.First[:min(len(l.First), listedInText)] {
		lines = append(lines, describe(item))
	}
	if more := l.Count - int64(len(lines)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// report adds the list to a result, unless it is empty.
func (l *list[T]) report(res *result, member, title string, describe func(T) string) {
	if l.Count > 0 {
		res.add(member, l, title, l.lines(describe)...)
	}
}
