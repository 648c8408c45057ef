// Package version says which release a program was built from.
package version

import (
	"runtime/debug"
	"strings"
)

// Number is the release that this source is, or leads to. The Python and npm
// packages carry the same one; a test holds them together.
const Number = "0.2.0"

// release is set by the linker, in make dist.
var release string

// String returns what --version prints.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	return describe(release, info)
}

// describe gives a bare version only to a build that is known to be that version.
func describe(release string, info *debug.BuildInfo) string {
	if release != "" {
		return release
	}
	if info.Main.Sum != "" { // go install fetched the module, by a tag or a commit
		return info.Main.Version
	}
	parts := []string{"v" + Number + "-dev"}
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			parts = append(parts, s.Value[:min(12, len(s.Value))])
		case s.Key == "vcs.modified" && s.Value == "true":
			parts = append(parts, "modified")
		}
	}
	return strings.Join(parts, ".")
}
