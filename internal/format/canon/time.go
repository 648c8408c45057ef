package canon

import "time"

const timeLayout = "2006-01-02T15:04:05.000Z"

// FormatTime writes a time in the one form that receipts use.
func FormatTime(t time.Time) string { return string(appendTime(make([]byte, 0, len(timeLayout)), t)) }

func appendTime(dst []byte, t time.Time) []byte {
	t = t.UTC()
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return t.AppendFormat(dst, timeLayout)
	}
	// Spelled out, because AppendFormat is slow and each receipt has several times.
	hour, minute, second := t.Clock()
	ms := t.Nanosecond() / 1e6
	digit := func(n int) byte { return '0' + byte(uint(n)%10) }
	return append(dst, digit(year/1000), digit(year/100), digit(year/10), digit(year), '-', digit(int(month)/10), digit(int(month)), '-',
		digit(day/10), digit(day), 'T', digit(hour/10), digit(hour), ':', digit(minute/10), digit(minute), ':',
		digit(second/10), digit(second), '.', digit(ms/100), digit(ms/10), digit(ms), 'Z')
}

// ParseTime reads only what FormatTime writes.
func ParseTime(s string) (time.Time, bool) {
	if len(s) != len(timeLayout) || s[19] != '.' || s[23] != 'Z' {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, s)
	return t, err == nil
}
