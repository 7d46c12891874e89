// Command plugin is Torpor's scaler as a Go plugin. Build it with -buildmode=plugin.
package main

import (
	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/resourcescaler"
)

// New is the symbol that a host looks up.
func New(kubeconfigPath, namespace string) (scalertypes.ResourceScaler, error) {
	return resourcescaler.NewPlugin(kubeconfigPath, namespace)
}

func main() {}
