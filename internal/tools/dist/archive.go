package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

// A file has no owner and no time, so none can reach an archive.
type file struct {
	name    string
	data    []byte
	program bool
}

// epoch is the time of every file. A zip cannot hold one before 1980.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func (f file) mode() fs.FileMode {
	if f.program {
		return 0o755
	}
	return 0o644
}

func tarOf(name string, files []file) (file, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressor)
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return cmp.Compare(a.name, b.name) }) {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Size: int64(len(f.data)), Mode: int64(f.mode()), ModTime: epoch}); err != nil {
			return file{}, err
		}
		if _, err := w.Write(f.data); err != nil {
			return file{}, err
		}
	}
	err := cmp.Or(w.Close(), compressor.Close())
	return file{name: name, data: packed.Bytes()}, err
}

// zipOf keeps the order, since a wheel's record comes last.
func zipOf(name string, files []file) (file, error) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: epoch}
		header.SetMode(f.mode())
		member, err := w.CreateHeader(header)
		if err != nil {
			return file{}, err
		}
		if _, err := member.Write(f.data); err != nil {
			return file{}, err
		}
	}
	err := w.Close()
	return file{name: name, data: packed.Bytes()}, err
}

func readTar(path string) (files []file, err error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	for r := tar.NewReader(plain); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(r)
		if err != nil {
			return nil, err
		}
		files = append(files, file{header.Name, data, bytes.HasPrefix(data, []byte("#!"))})
	}
}

func readZip(path string) (files []file, err error) {
	r, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	for _, member := range r.File {
		data, err := fs.ReadFile(r, member.Name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: member.Name, data: data})
	}
	return files, nil
}
