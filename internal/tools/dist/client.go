package main

import (
	"cmp"
	"os"
	"path/filepath"
)

// Each client is built by its own language's tools, and then packed again,
// because their archives vary with the umask, the clock or the version of zlib.

func wheel(stage string) (file, error) {
	python := cmp.Or(os.Getenv("PYTHON"), "python3")
	pip := []string{python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", stage, "./clients/python"}
	if _, err := run(".", nil, python, "-c", "import flit_core"); err == nil {
		pip = append(pip, "--no-build-isolation", "--no-index")
	}
	if _, err := run(".", nil, pip...); err != nil {
		return file{}, err
	}
	name := named("-py3-none-any.whl")
	files, err := readZip(filepath.Join(stage, name))
	if err != nil {
		return file{}, err
	}
	return zipOf(name, files)
}

func npmPackage(stage string) (file, error) {
	const dir = "clients/typescript"
	// tsc leaves behind the output of a source file that has gone.
	if err := os.RemoveAll(dir + "/dist"); err != nil {
		return file{}, err
	}
	if _, err := run(dir, nil, "npm", "install", "--no-save", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"); err != nil {
		return file{}, err
	}
	if _, err := run(dir, nil, "npm", "pack", "--ignore-scripts=false", "--pack-destination", stage); err != nil {
		return file{}, err
	}
	name := named(".tgz")
	files, err := readTar(filepath.Join(stage, name))
	if err != nil {
		return file{}, err
	}
	return tarOf(name, files)
}
