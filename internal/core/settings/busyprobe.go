package settings

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A BusyProbe is where each pod of an app says whether it is at work. It names no host. The zero value means none.
type BusyProbe struct {
	Port intstr.IntOrString
	// Path starts with a slash, and may have a query.
	Path string
}

// Exists reports whether the app has one.
func (p BusyProbe) Exists() bool { return p.Path != "" }

var (
	portThenPath = regexp.MustCompile(`^(?:(?i:http://)?(?:localhost)?:)?\s*([A-Za-z0-9-]+)[\s:,]*(/\S*)$`)
	pathThenPort = regexp.MustCompile(`^(/[^\s:,]*)[\s:,]+([A-Za-z0-9-]+)$`)
)

func parseBusyProbe(value string) (BusyProbe, error) {
	var port, path string
	if value = tidy(value); value == "" {
		return BusyProbe{}, nil
	} else if form := portThenPath.FindStringSubmatch(value); form != nil {
		port, path = form[1], form[2]
	} else if form := pathThenPort.FindStringSubmatch(value); form != nil {
		path, port = form[1], form[2]
	}
	probe := BusyProbe{Port: intstr.Parse(strings.ToLower(port)), Path: path}
	faults := validation.IsValidPortName(probe.Port.StrVal)
	if probe.Port.Type == intstr.Int {
		faults = validation.IsValidPortNum(probe.Port.IntValue())
	}
	if _, err := url.ParseRequestURI(path); err != nil || len(faults) > 0 || strings.HasPrefix(path, "//") {
		return BusyProbe{}, errors.New("give a port of the pod, by number or name, and a path of plain HTTP, such as :8080/busy")
	}
	return probe, nil
}
