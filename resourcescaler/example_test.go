package resourcescaler_test

import (
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/resourcescaler"
)

func ExampleNew() {
	scaler, err := resourcescaler.New(os.Getenv("KUBECONFIG"), "dev")
	if err != nil {
		log.Print(err)
		return
	}
	defer scaler.(io.Closer).Close()

	var keptUp *resourcescaler.KeptUpError
	if err := scaler.SetScale([]scalertypes.Resource{{Name: "shop"}}, 0); errors.As(err, &keptUp) {
		log.Print("still needed: ", keptUp.Reason)
	} else if err != nil {
		log.Print(err)
	}
}

func TestNewNamesWhatItCannotRead(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for want, args := range map[string][2]string{
		"not a pod with a service account": {"", "dev"},
		"cannot read the kubeconfig":       {filepath.Join(t.TempDir(), "missing"), "dev"},
		`"Dev!" is not a valid name`:       {"", "Dev!"},
	} {
		if scaler, err := resourcescaler.New(args[0], args[1]); scaler != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%q) gives %v, want %s", args, err, want)
		}
	}
}
