package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content/oci"

	"github.com/counterfoil/counterfoil/internal/cli/version"
)

// The image runs as this user and group, who own the folder for the log.
const (
	imageUser = 65532
	imageData = "/data"
)

// image builds an OCI image layout, as one archive, around a Linux archive's programs.
func image(stage, processor string, files []file) (file, error) {
	ctx := context.Background()
	layer, plain, err := rootLayer(files)
	if err != nil {
		return file{}, err
	}
	config, err := json.Marshal(spec.Image{
		Created: &epoch, Platform: spec.Platform{OS: "linux", Architecture: processor},
		RootFS: spec.RootFS{Type: "layers", DiffIDs: []digest.Digest{plain}},
		Config: spec.ImageConfig{
			User: "65532:65532", WorkingDir: imageData, Volumes: map[string]struct{}{imageData: {}}, ExposedPorts: map[string]struct{}{"8787/tcp": {}},
			Env:        []string{"PATH=/usr/local/bin", "HOME=" + imageData, "COUNTERFOIL_LOG=" + imageData + "/log"},
			Entrypoint: []string{"/usr/local/bin/counterfoil"}, Cmd: []string{"serve", "--listen", ":8787"},
		},
	})
	if err != nil {
		return file{}, err
	}
	store, err := oci.New(stage)
	if err != nil {
		return file{}, err
	}
	layerPlace, layerErr := oras.PushBytes(ctx, store, spec.MediaTypeImageLayerGzip, layer)
	configPlace, configErr := oras.PushBytes(ctx, store, spec.MediaTypeImageConfig, config)
	if err := cmp.Or(layerErr, configErr); err != nil {
		return file{}, err
	}
	manifest, err := oras.PackManifest(ctx, store, oras.PackManifestVersion1_1, "", oras.PackManifestOptions{
		ConfigDescriptor: &configPlace, Layers: []spec.Descriptor{layerPlace},
		ManifestAnnotations: map[string]string{spec.AnnotationCreated: epoch.Format("2006-01-02T15:04:05Z"), spec.AnnotationVersion: version.Number},
	})
	if err == nil {
		err = store.Tag(ctx, manifest, "counterfoil:"+version.Number)
	}
	if err != nil {
		return file{}, err
	}
	var layout []file
	err = fs.WalkDir(os.DirFS(stage), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path.Join(stage, name))
		layout = append(layout, file{name: name, data: data})
		return err
	})
	if err != nil {
		return file{}, err
	}
	return tarOf(named("-oci-"+processor+".tar.gz"), layout)
}

// rootLayer returns the image's whole file system, and the digest that it has uncompressed.
func rootLayer(files []file) ([]byte, digest.Digest, error) {
	var roots []byte // for TLS to providers and witnesses
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file cannot say that a root is only partly trusted
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	contents := []file{{name: "etc/ssl/certs/ca-certificates.crt", data: roots},
		{name: "etc/passwd", data: []byte("counterfoil:x:65532:65532::" + imageData + ":\n")}}
	for _, f := range files {
		if name := path.Base(f.name); f.program {
			contents = append(contents, file{"usr/local/bin/" + name, f.data, true})
		} else if name == "LICENSE" || name == "NOTICES" {
			contents = append(contents, file{name: "usr/share/doc/counterfoil/" + name, data: f.data})
		}
	}

	var packed bytes.Buffer
	compressor, plain := gzip.NewWriter(&packed), digest.Canonical.Digester()
	w := tar.NewWriter(io.MultiWriter(compressor, plain.Hash()))
	var err error
	add := func(header tar.Header, data []byte) {
		header.ModTime, header.Size = epoch, int64(len(data))
		if err = cmp.Or(err, w.WriteHeader(&header)); err == nil {
			_, err = w.Write(data)
		}
	}
	add(tar.Header{Typeflag: tar.TypeDir, Name: imageData[1:] + "/", Mode: 0o700, Uid: imageUser, Gid: imageUser}, nil)
	add(tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}, nil)
	for folder := range strings.FieldsSeq("etc etc/ssl etc/ssl/certs usr usr/local usr/local/bin usr/share usr/share/doc usr/share/doc/counterfoil") {
		add(tar.Header{Typeflag: tar.TypeDir, Name: folder + "/", Mode: 0o755}, nil)
	}
	for _, f := range contents {
		add(tar.Header{Name: f.name, Mode: int64(f.mode())}, f.data)
	}
	err = cmp.Or(err, w.Close(), compressor.Close())
	return packed.Bytes(), plain.Digest(), err
}
