package text

import (
	"fmt"
	"slices"
	"strings"
)

// Shorten cuts s to a number of characters, and marks the cut.
func Shorten(s string, characters int) string {
	if short := fmt.Sprintf("%.*s", characters, s); len(short) < len(s) {
		return short + "..."
	}
	return s
}

// Prefixed returns prefix+value, or nothing for no value.
func Prefixed(prefix, value string) string {
	if value == "" {
		return ""
	}
	return prefix + value
}

// Joined joins the parts that are not empty.
func Joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
