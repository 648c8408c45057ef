package text

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Pattern is [regexp.MustCompile], put off until the first use. A script starts a
// process for each claim, and that should not pay for the patterns of every other command.
// A test binary compiles them all at once, so that a bad one cannot wait to be found by a user.
func Pattern(expr string) func() *regexp.Regexp {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	if len(os.Args) > 0 && strings.HasSuffix(os.Args[0], ".test") {
		compile()
	}
	return compile
}
