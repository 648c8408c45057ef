package canon

import "time"

const timeLayout = "2006-01-02T15:04:05.000Z"

// FormatTime writes a time in the one form that receipts use.
func FormatTime(t time.Time) string { return string(appendTime(make([]byte, 0, len(timeLayout)), t)) }

// appendTime adds the milliseconds itself: AppendFormat is fast only for plain RFC 3339,
// and each receipt has several times.
func appendTime(dst []byte, t time.Time) []byte {
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-len("Z")], '.', '0'+byte(ms/100), '0'+byte(ms/10%10), '0'+byte(ms%10), 'Z')
}

// ParseTime reads only what FormatTime writes.
func ParseTime(s string) (time.Time, bool) {
	if len(s) != len(timeLayout) || s[19] != '.' || s[23] != 'Z' {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, s)
	return t, err == nil
}
