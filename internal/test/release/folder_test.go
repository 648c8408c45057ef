package release

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
)

// A folder is kept as a zip, because git keeps no empty folder, and Badger's files are mostly zeros.

func (d *desk) pack(folder, name string) {
	var packed bytes.Buffer
	w, source := zip.NewWriter(&packed), os.DirFS(d.path(folder))
	must(d, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		must(d, err)
		if path == "." || entry.Type() == fs.ModeSocket {
			return nil
		} else if entry.IsDir() {
			_, err := w.Create(path + "/")
			return err
		}
		data, err := fs.ReadFile(source, path)
		must(d, err)
		member, err := w.Create(path)
		must(d, err)
		_, err = member.Write(data)
		return err
	}))
	must(d, w.Close())
	d.write(name, packed.String())
}

func (d *desk) unpack(name, folder string) {
	r, err := zip.OpenReader(d.path(name))
	must(d, err)
	defer func() { _ = r.Close() }()
	must(d, os.CopyFS(d.path(folder), r))
	must(d, filepath.WalkDir(d.path(folder), func(path string, entry fs.DirEntry, err error) error {
		must(d, err)
		return os.Chmod(path, map[bool]fs.FileMode{true: 0o700, false: 0o600}[entry.IsDir()])
	}))
}
