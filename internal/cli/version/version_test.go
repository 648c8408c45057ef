package version

import (
	"os"
	"regexp"
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	git := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: modified}}
	}
	for _, c := range []struct {
		release string
		info    debug.BuildInfo
		want    string
	}{
		{"v7.0.0", debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, "v7.0.0"},
		{"", debug.BuildInfo{Main: debug.Module{Version: "v7.1.0", Sum: "h1:x"}}, "v7.1.0"},
		{"", debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, "v" + Number + "-dev"},
		{"", debug.BuildInfo{Main: debug.Module{Version: "v7.1.0"}, Settings: git("false")}, "v" + Number + "-dev.0123456789ab"},
		{"", debug.BuildInfo{Settings: git("true")}, "v" + Number + "-dev.0123456789ab.modified"},
	} {
		if got := describe(c.release, &c.info); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestEveryPackageHasTheSameNumber(t *testing.T) {
	for file, pattern := range map[string]string{
		"clients/python/pyproject.toml":        `(?m)^version = "(.*)"`,
		"clients/typescript/package.json":      `"version": "(.*)"`,
		"clients/typescript/package-lock.json": `"version": "(.*)"`,
	} {
		data, err := os.ReadFile("../../../" + file)
		if err != nil {
			t.Fatal(err)
		}
		if found := regexp.MustCompile(pattern).FindSubmatch(data); found == nil || string(found[1]) != Number {
			t.Errorf("%s does not have the version %s", file, Number)
		}
	}
}
