package canon

import "time"

const timeLayout = "2006-01-02T15:04:05.000Z"

// FormatTime writes a time in the one form that receipts use.
func FormatTime(t time.Time) string { return string(appendTime(nil, t)) }

func appendTime(dst []byte, t time.Time) []byte {
	// RFC 3339 has a fast path in the time package; a custom layout has none.
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

// ParseTime reads only what FormatTime writes.
func ParseTime(s string) (time.Time, bool) {
	if len(s) != len(timeLayout) || s[19] != '.' || s[23] != 'Z' {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, s)
	return t, err == nil
}
