package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/cli/version"
)

const stamp = "github.com/counterfoil/counterfoil/internal/cli/version.release=v" + version.Number

// programs builds the archive for one system, such as linux/amd64, and for Linux an image too.
func programs(stage, target string) ([]file, error) {
	system, processor, _ := strings.Cut(target, "/")
	// Each setting that could change the code is given, so that the builder's own do not.
	env := []string{"GOOS=" + system, "GOARCH=" + processor, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0",
		"GOFIPS140=off", "GOWORK=off", "GOEXPERIMENT=", "GOFLAGS=-trimpath -buildvcs=false -mod=readonly"}
	if _, err := run(".", env, "go", "build", "-ldflags=-s -w -X "+stamp, "-o", stage, "./cmd/..."); err != nil {
		return nil, err
	}
	notices, err := notices(env)
	if err != nil {
		return nil, err
	}
	built, err := os.ReadDir(stage)
	if err != nil {
		return nil, err
	}
	paths := []string{"LICENSE"}
	if system == "linux" {
		paths = append(paths, "internal/tools/dist/counterfoil.service")
	}
	for _, program := range built {
		paths = append(paths, filepath.Join(stage, program.Name()))
	}
	folder := named("-" + system + "-" + processor)
	files := []file{{name: folder + "/NOTICES", data: notices}}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: folder + "/" + filepath.Base(path), data: data, program: filepath.Dir(path) == stage})
	}
	if system == "windows" {
		return one(zipOf(folder+".zip", files))
	}
	archive, err := tarOf(folder+".tar.gz", files)
	if err != nil || system != "linux" {
		return one(archive, err)
	}
	container, err := image(filepath.Join(stage, "image"), processor, files)
	return []file{archive, container}, err
}

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)\b`)

// notices gathers the licences of all that is linked in, as most of them demand of a binary.
func notices(env []string) (text []byte, err error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
	listed, err := run(".", env, "go", "list", "-deps", "-f", format, "./cmd/...")
	if err != nil {
		return nil, err
	}
	toolchain, err := run(".", env, "go", "env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	modules := append(slices.Compact(slices.Sorted(strings.Lines(string(listed)))), strings.Replace(string(toolchain), "\n", "\t", 1))
	for _, module := range modules {
		name, dir, _ := strings.Cut(strings.TrimSpace(module), "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !noticeName.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s has no licence file in %s", name, dir)
		}
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", name, entry.Name(), data)
		}
	}
	return text, nil
}
