//go:build linux

package native

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
)

// An image is unpacked into dir when a pod first needs it.
type image struct {
	dir    string
	unpack func() (v1.Config, error)
}

func newImage(layoutDir, dir string) *image {
	return &image{dir, sync.OnceValues(func() (v1.Config, error) {
		config, err := unpack(layoutDir, dir)
		if err != nil {
			err = fmt.Errorf("unpack %s: %w", layoutDir, err)
		}
		return config, err
	})}
}

// unpack takes a layout that has one index, of one image.
func unpack(layoutDir, dir string) (v1.Config, error) {
	outer, err := layout.ImageIndexFromPath(layoutDir)
	if err != nil {
		return v1.Config{}, err
	}
	all := func(v1.Descriptor) bool { return true }
	indexes, err := partial.FindIndexes(outer, all)
	if err != nil || len(indexes) != 1 {
		return v1.Config{}, fmt.Errorf("it has %d indexes, not one: %w", len(indexes), err)
	}
	images, err := partial.FindImages(indexes[0], all)
	if err != nil || len(images) != 1 {
		return v1.Config{}, fmt.Errorf("it has %d images, not one: %w", len(images), err)
	}
	file, err := images[0].ConfigFile()
	if err != nil {
		return v1.Config{}, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return v1.Config{}, err
	}
	files := mutate.Extract(images[0])
	defer files.Close()
	tar := exec.CommandContext(context.Background(), "tar", "-x", "-C", dir)
	tar.Stdin, tar.Stderr = files, os.Stderr
	return file.Config, tar.Run()
}
