// Command image packs directories as an image, and prints a tag that stands for its content. It builds the image that is
// shipped and those of the tests. The same files always give the same image.
//
//	image -layout DIR -entrypoint PROGRAM [-user UID:GID] [-version VERSION] ARCH=DIR...
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	log.SetFlags(0)
	dir := flag.String("layout", "", "directory to replace with the image's OCI layout")
	entrypoint := flag.String("entrypoint", "", "program that the image runs")
	user := flag.String("user", "", "user and group that it runs as")
	version := flag.String("version", "test", "version in its labels, and its name in the layout")
	if flag.Parse(); *dir == "" || flag.NArg() == 0 {
		log.Fatal("image: give -layout, and ARCH=DIR for each architecture")
	}
	config := v1.Config{User: *user, Entrypoint: strings.Fields(*entrypoint), Labels: map[string]string{"org.opencontainers.image.version": *version}}
	tag, err := write(*dir, *version, config, flag.Args())
	if err != nil {
		log.Fatal("image: ", err)
	}
	fmt.Println(tag)
}

func write(dir, name string, config v1.Config, roots []string) (tag string, err error) {
	var index v1.ImageIndex = empty.Index
	for _, root := range roots {
		arch, files, _ := strings.Cut(root, "=")
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := build(files, platform, config)
		if err != nil {
			return "", fmt.Errorf("pack %s: %w", root, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	named := v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": name}}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: named})); err != nil {
		return "", err
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	return digest.Hex[:12], nil
}

func build(dir string, platform v1.Platform, config v1.Config) (v1.Image, error) {
	var packed bytes.Buffer
	if err := pack(&packed, os.DirFS(dir)); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		&v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// pack writes a compressed archive in which nothing tells when the files were made, or by whom.
func pack(to io.Writer, files fs.FS) error {
	zipped := gzip.NewWriter(to)
	archive := tar.NewWriter(zipped)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		header, content := &tar.Header{Name: path, Mode: 0o755}, []byte(nil)
		switch entry.Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = fs.ReadLink(files, path)
		default:
			content, err = fs.ReadFile(files, path)
			header.Size = int64(len(content))
		}
		if err := errors.Join(err, archive.WriteHeader(header)); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	return errors.Join(err, archive.Close(), zipped.Close())
}
