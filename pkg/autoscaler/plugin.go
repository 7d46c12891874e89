package autoscaler

import (
	"os"
	"path/filepath"
	"plugin"
	"runtime"
	"strings"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/core/fault"
)

// A Constructor makes a scaler. A plugin exports one as New.
type Constructor = func(kubeconfigPath, namespace string) (scalertypes.ResourceScaler, error)

const signature = "func New(kubeconfigPath, namespace string) (scaler_types.ResourceScaler, error)"

// FindPlugin returns the lone *.so in dir, or "" if there is none.
func FindPlugin(dir string) (string, error) {
	found, err := filepath.Glob(filepath.Join(dir, "*.so"))
	switch {
	case err != nil:
		return "", fault.Wrap(err, "look for plugins in "+dir)
	case len(found) > 1:
		return "", errors.Errorf("there are %d plugins (%s): keep one, or choose with --plugin", len(found), strings.Join(found, ", "))
	case len(found) == 1:
		return found[0], nil
	}
	return "", nil
}

// LoadPlugin opens a Go plugin, and returns its New.
func LoadPlugin(path string) (Constructor, error) {
	const rebuild = "rebuild it with go build -buildmode=plugin"
	if _, err := os.Stat(path); err != nil {
		return nil, errors.Wrapf(err, "cannot read the plugin: %s; check --plugin, or %s (make build makes bin/resourcescaler.so)",
			err, rebuild)
	}
	opened, err := plugin.Open(path)
	if err != nil {
		return nil, errors.Wrapf(err, "the plugin %s does not match this host: %s; "+
			"%s, with CGO_ENABLED=1, %s, and the flags and module versions that go version -m shows for the host",
			path, fault.Text(err.Error()), rebuild, runtime.Version())
	}
	symbol, err := opened.Lookup("New")
	if err != nil {
		return nil, errors.Wrapf(err, "the plugin %s exports no New: add %s to its main package, and %s", path, signature, rebuild)
	}
	switch found := symbol.(type) {
	case Constructor:
		return found, nil
	case *Constructor:
		if *found != nil {
			return *found, nil
		}
	}
	return nil, errors.Errorf("New of the plugin %s is a %T: make it %s, and %s", path, symbol, signature, rebuild)
}
