package dlx

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/settings"
)

const leastMemory = 32 << 20

// Options are a replica's settings. Start from DefaultOptions. Each is the flag of the same name.
type Options struct {
	// KubeconfigPath is empty for the pod's service account.
	KubeconfigPath string
	// Namespace is the one to serve, "*" for all, or empty for the pod's own.
	Namespace string
	// PodName is the replica's pod, and empty for the host's name.
	PodName string

	// ListenAddress is the shared port of header-routed apps. Each app's own ports are bound on the same host.
	ListenAddress string
	// HealthAddress serves /healthz, /readyz and /metrics, unless it is empty.
	HealthAddress string
	// Pprof serves Go's profiles there too, under /debug/pprof.
	Pprof bool

	TargetNameHeader, TargetPathHeader string
	// TargetPort chooses among the Services of a header-routed app, by their port or the pods'. Zero takes the first.
	TargetPort int
	// MultiTargetStrategy is "primary", "canary" or "random": which of two named apps gets the request.
	MultiTargetStrategy string

	// WaitingPage is the file of an html/template that replaces the built-in page, unless it is empty.
	WaitingPage string

	// ResourceReadinessTimeout is the default of torpor/hold-timeout.
	ResourceReadinessTimeout time.Duration
	HeaderTimeout, Settle    time.Duration
	// DNSCache is how long callers keep the answer for a name of a headless Service.
	DNSCache time.Duration
	// PlaceholderImage is Torpor's own, and empty to make no placeholders.
	PlaceholderImage, PlaceholderPullPolicy string
	PlaceholderPullSecrets                  []string
	// Defaults are NAME=VALUE, and lie under the settings of every Namespace. NamespaceSelector enrols those that it matches.
	Defaults          []string
	NamespaceSelector string
	// MaxHeld caps the held connections of all apps together. The open-file limit may lower it.
	MaxHeld int
	// MemoryLimit is that of the replica's container, in bytes. Callers may take a third of it. Zero means 1 GiB.
	MemoryLimit int64
}

// DefaultOptions returns the options of a replica that is given no flags.
func DefaultOptions() Options {
	return Options{
		ListenAddress: ":" + strconv.Itoa(install.DefaultSharedPort), HealthAddress: ":8091",
		TargetNameHeader: install.DefaultNameHeader, MultiTargetStrategy: random,
		ResourceReadinessTimeout: settings.DefaultHoldTimeout, HeaderTimeout: 30 * time.Second,
		Settle: install.DefaultSettle, MaxHeld: 50000,
		DNSCache: install.DefaultDNSCache,
	}
}

// address returns ListenAddress, whose IP is not valid if it means all.
func (o Options) address() (netip.AddrPort, error) {
	address, err := net.ResolveTCPAddr("tcp", o.ListenAddress)
	if err != nil || address.Port == 0 || porttable.FirstPort <= address.Port && address.Port <= porttable.LastPort {
		return netip.AddrPort{}, fmt.Errorf("--listen-address is %q: give one such as :8090, with a port outside %d-%d",
			o.ListenAddress, porttable.FirstPort, porttable.LastPort)
	}
	return address.AddrPort(), nil
}

// healthPort returns 0 if there is none.
func (o Options) healthPort() int32 {
	_, port, _ := net.SplitHostPort(o.HealthAddress)
	number, _ := strconv.ParseUint(port, 10, 16)
	return int32(number)
}

// callersMemory returns how many bytes callers may take. The rest is for the cache, and for garbage.
func (o Options) callersMemory() int { return int(cmp.Or(o.MemoryLimit, 1<<30) / 3) }

func (o Options) check() error {
	_, err := o.address()
	_, badDefault := settings.ParseDefaults(o.Defaults)
	_, badSelector := labels.Parse(o.NamespaceSelector)
	switch {
	case err != nil:
		return err
	case badDefault != nil:
		return fmt.Errorf("--default: %w", badDefault)
	case badSelector != nil:
		return fmt.Errorf("--namespace-selector is %q: %w; give one such as env=preview", o.NamespaceSelector, badSelector)
	case !isHeaderName(o.TargetNameHeader):
		return fmt.Errorf("--target-name-header is %q: give a header's name, such as X-App-Target", o.TargetNameHeader)
	case o.TargetPathHeader != "" && !isHeaderName(o.TargetPathHeader):
		return fmt.Errorf("--target-path-header is %q: give a header's name, such as X-App-Path", o.TargetPathHeader)
	case o.TargetPort < 0 || o.TargetPort > 65535:
		return fmt.Errorf("--target-port is %d: give a port, such as 8080", o.TargetPort)
	case o.MultiTargetStrategy != primary && o.MultiTargetStrategy != canary && o.MultiTargetStrategy != random:
		return fmt.Errorf("--multi-target-strategy is %q: give primary, canary or random", o.MultiTargetStrategy)
	case o.ResourceReadinessTimeout <= 0:
		return fmt.Errorf("--resource-readiness-timeout is %s: give a duration above zero, such as 5m", o.ResourceReadinessTimeout)
	case o.HeaderTimeout <= 0:
		return fmt.Errorf("--header-timeout is %s: give a duration above zero, such as 30s", o.HeaderTimeout)
	case o.Settle <= 0:
		return fmt.Errorf("--settle is %s: give a duration above zero, such as 10s", o.Settle)
	case o.DNSCache < 0:
		return fmt.Errorf("--dns-cache is %s: give a duration such as 1m", o.DNSCache)
	case o.MemoryLimit != 0 && o.MemoryLimit < leastMemory:
		return fmt.Errorf("--memory-limit is %d bytes: give at least 32Mi, such as 1Gi", o.MemoryLimit)
	case o.MaxHeld <= 0:
		return fmt.Errorf("--max-held is %d: give a number above zero, such as 50000", o.MaxHeld)
	}
	return nil
}

// isHeaderName is stricter than HTTP, since the name goes into nginx's configuration unquoted.
func isHeaderName(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}
