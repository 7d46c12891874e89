package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/match"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// layOut returns the files of an image, as someone with a strict umask would have made them at a time.
func layOut(t *testing.T, program string, made time.Time) string {
	t.Helper()
	root := t.TempDir()
	file := filepath.Join(root, "bin", "image")
	check(t, errors.Join(os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(program), 0o600),
		os.Symlink("image", filepath.Join(root, "bin", "dlx")), os.Chtimes(file, made, made)))
	return root
}

func TestTagFollowsTheContentAlone(t *testing.T) {
	t.Parallel()
	tag := func(program string, made time.Time) string {
		tag, err := write(t.TempDir(), "1.0", v1.Config{}, []string{"amd64=" + layOut(t, program, made)})
		check(t, err)
		return tag
	}
	first, later, changed := tag("one", time.Unix(1e9, 0)), tag("one", time.Now()), tag("two", time.Unix(1e9, 0))
	if first != later || first == changed {
		t.Errorf("the tag is %s, %s when it is built again, and %s for another program", first, later, changed)
	}
}

func TestImageIsValidAndAnyUserCanRunItsPrograms(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := write(dir, "1.0", v1.Config{User: "65532:65532"}, []string{"amd64=" + layOut(t, "one", time.Now()), "arm64=" + layOut(t, "two", time.Now())})
	check(t, err)
	outer, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	check(t, validate.Index(outer))
	indexes, err := partial.FindIndexes(outer, match.Name("1.0"))
	if err != nil || len(indexes) != 1 {
		t.Fatalf("%d indexes have the version's name: %v", len(indexes), err)
	}
	images, err := partial.FindImages(indexes[0], match.Platforms(v1.Platform{OS: "linux", Architecture: "arm64"}))
	if err != nil || len(images) != 1 {
		t.Fatalf("%d images are for arm64: %v", len(images), err)
	}
	image := images[0]
	file, err := image.ConfigFile()
	check(t, err)
	if file.Architecture != "arm64" || file.Config.User != "65532:65532" {
		t.Errorf("its configuration is %+v", file)
	}
	files := mutate.Extract(image)
	defer files.Close()
	var got []string
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		got = append(got, fmt.Sprint(header.FileInfo().Mode(), " ", header.Name, " ", header.Linkname))
	}
	if want := []string{"drwxr-xr-x bin ", "Lrwxr-xr-x bin/dlx image", "-rwxr-xr-x bin/image "}; !slices.Equal(got, want) {
		t.Errorf("it has the files %q, want %q", got, want)
	}
}
