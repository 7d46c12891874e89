package model

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file says which of a pod's probes the DLX can run by itself.

// A Check is one container's probes, the startup probe first.
type Check struct {
	Probes []*Probe
	Ports  []corev1.ContainerPort
	// Running means that the kubelet has reported the container as started, which it does after any postStart hook.
	Running bool
	// Run tells this run of the container from the pod's other containers, and from its own other runs.
	Run string
}

// A Probe is a container's.
type Probe struct {
	corev1.Probe
	// Store has no Protocol unless that store's own word that it takes callers shows all that the probe would.
	Store StorePort
}

// A StorePort is where a store listens.
type StorePort struct {
	Protocol StoreProtocol
	Port     int32
}

// A StoreProtocol is named for the usual port of the stores that speak it.
type StoreProtocol int32

// The protocols.
const (
	Postgres StoreProtocol = 5432
	Redis    StoreProtocol = 6379
	MySQL    StoreProtocol = 3306
)

func readProbe(probe *corev1.Probe, container corev1.Container) *Probe {
	read := &Probe{Probe: *probe}
	switch {
	case probe.TCPSocket != nil && probe.TCPSocket.Host == "":
		port := PortNumber(probe.TCPSocket.Port, container.Ports)
		if slices.Contains([]StoreProtocol{Postgres, Redis, MySQL}, StoreProtocol(port)) {
			read.Store = StorePort{StoreProtocol(port), port}
		}
	case probe.Exec != nil:
		read.Store = pingedStore(onlyCommand(probe.Exec.Command), container.Ports)
	}
	return read
}

func (p *Probe) needsKubelet() bool {
	switch {
	case p.HTTPGet != nil:
		return p.HTTPGet.Host != ""
	case p.TCPSocket != nil:
		return p.TCPSocket.Host != ""
	}
	return p.GRPC == nil && p.Store.Protocol == 0
}

var (
	// preparation is a line of a script that decides nothing. Charts read a password that way.
	preparation = regexp.MustCompile(`^(#.*|fi|else|if \[[^;]*\]; then|(export )?\w+=("[^"]*"|\$\([^)]*\)|\S*))?$`)
	// password is given to one command alone.
	password = regexp.MustCompile(`^\w+=`)
)

// onlyCommand returns the words of the one command that decides a probe, or nil if more do.
func onlyCommand(words []string) []string {
	if len(words) < 3 || !slices.Contains([]string{"sh", "bash", "ash"}, path.Base(words[0])) {
		return words
	}
	script := slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }) + 1
	lines := slices.DeleteFunc(strings.Split(words[script], "\n"),
		func(line string) bool { return preparation.MatchString(strings.TrimSpace(line)) })
	if len(lines) == 0 {
		return nil
	}
	line, replacesShell := strings.CutPrefix(strings.TrimSpace(lines[0]), "exec ")
	if len(lines) > 1 && !replacesShell || strings.ContainsAny(line, ";|&\\") {
		return nil
	}
	words = strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(line))
	for len(words) > 0 && password.MatchString(words[0]) {
		words = words[1:]
	}
	return words
}

// pingedStore returns the store in the pod itself that a command does nothing but ping.
func pingedStore(words []string, declared []corev1.ContainerPort) StorePort {
	if len(words) == 0 {
		return StorePort{}
	}
	says := func(verb string) bool {
		return slices.ContainsFunc(words[1:], func(word string) bool { return strings.EqualFold(word, verb) })
	}
	store, portFlag := StorePort{}, "-p"
	switch program := path.Base(words[0]); {
	case program == "pg_isready":
		store.Protocol = Postgres
	case (program == "redis-cli" || program == "valkey-cli") && says("ping") && !says("-u"):
		store.Protocol = Redis
	case (program == "mysqladmin" || program == "mariadb-admin") && (says("ping") || says("status")):
		store.Protocol, portFlag = MySQL, "-P"
	default:
		return StorePort{}
	}
	own := []string{"", "localhost", "127.0.0.1", "::1", "0.0.0.0", "$(hostname)", "$HOSTNAME", "$POD_IP", "${POD_IP}"}
	host, port := flagValue(words, "-h", "--host"), flagValue(words, portFlag, "--port")
	number, err := strconv.ParseUint(port, 10, 16)
	switch usual := int32(store.Protocol); {
	case !slices.Contains(own, host) && !strings.HasPrefix(host, "/"):
		return StorePort{}
	case err == nil:
		store.Port = int32(number)
	case len(declared) == 0 || slices.ContainsFunc(declared, func(p corev1.ContainerPort) bool { return p.ContainerPort == usual }):
		store.Port = usual
	default:
		return StorePort{}
	}
	return store
}

// flagValue reads a flag as -x VALUE, -xVALUE, --long VALUE or --long=VALUE. It returns "" if that is not given.
func flagValue(words []string, short, long string) string {
	for i, word := range words {
		if (word == short || word == long) && i+1 < len(words) {
			return words[i+1]
		}
		for _, prefix := range []string{short, long + "="} {
			if value, found := strings.CutPrefix(word, prefix); found {
				return value
			}
		}
	}
	return ""
}
