package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
)

// This file has the settings of model servers.

// The keys that other packages name.
const (
	ModelKey  = model.Prefix + "model"
	PauseKey  = model.Prefix + "pause"
	ResumeKey = model.Prefix + "resume"
	PlacesKey = model.Prefix + "places"
	// ModelsKey is a Service's.
	ModelsKey = model.Prefix + "models"
)

const (
	// defaultPausedFor is the KeepWarm of an app that can be paused.
	defaultPausedFor = time.Hour
	// defaultPlaceTurn is several times as long as a usual switch.
	defaultPlaceTurn = 10 * time.Second
	// LongestModel is the most bytes in a model's name.
	LongestModel = 256
)

// A Server is one whose requests to pause and resume are known.
type Server string

// The presets.
const (
	VLLM     Server = "vllm"
	LlamaCPP Server = "llama.cpp"
)

// A PodRequest goes to each pod of an app, in plain HTTP. It names no host. The zero value means none.
type PodRequest struct {
	Method string
	Port   intstr.IntOrString
	// Path may have a query. Body is JSON, or empty.
	Path, Body string
}

// LightSleep is how an app's pods give up their device's memory. It has either a Server or both requests.
type LightSleep struct {
	Server        Server
	Pause, Resume PodRequest
}

// Exists reports whether the app can be paused.
func (l LightSleep) Exists() bool { return l.Server != "" || l.Pause.Path != "" && l.Resume.Path != "" }

// Requests returns those that pause and resume a pod. A preset's go to the pod's main port, and have none of their own.
func (l LightSleep) Requests() (pause, resume PodRequest) {
	post := func(path string) PodRequest { return PodRequest{Method: http.MethodPost, Path: path} }
	switch l.Server {
	case VLLM:
		return post("/sleep?level=1"), post("/wake_up")
	case LlamaCPP:
		return post("/models/unload"), post("/models/load")
	}
	return l.Pause, l.Resume
}

// Reserves reports whether a path, as a request has it, is that of a pause or a resume. Only Torpor may send those.
func (l LightSleep) Reserves(escaped string) bool {
	plain := func(target string) string {
		parsed, err := url.ParseRequestURI(target)
		if err != nil {
			return target
		}
		return path.Clean(parsed.Path)
	}
	pause, resume := l.Requests()
	// A server may be paused by an ordinary request with a special body, as Ollama is.
	return l.Exists() && pause.Body == "" && slices.Contains([]string{plain(pause.Path), plain(resume.Path)}, plain(escaped))
}

// Places are how many apps of a pool may be awake at a time. The zero value is no limit.
type Places struct {
	// Pool is empty for the namespace's own.
	Pool  string
	Count int32
}

// Exists reports whether the app is in a pool.
func (p Places) Exists() bool { return p.Count > 0 }

// OwnModels returns a workload's torpor/model. A Namespace's is no default, since a name must lead to one app.
func OwnModels(workload metav1.ObjectMeta) []string {
	value := cmp.Or(workload.Annotations[ModelKey], workload.Labels[ModelKey])
	if value == "" || len(value) > longestValue {
		return nil
	}
	names, _ := parseEach(parseModel)(value) // Read reports it.
	return names
}

// LeadsToModels reads a Service's torpor/models.
func LeadsToModels(service metav1.ObjectMeta) (bool, error) {
	value := cmp.Or(service.Annotations[ModelsKey], service.Labels[ModelsKey])
	if value == "" {
		return false, nil
	}
	return parseBool(value)
}

// ShareClaim takes in that the app's pods name a ResourceClaim. That is their pool, and has one place unless they say more.
func (s *Settings) ShareClaim(name string) {
	if s.LightSleep.Exists() && !s.OwnPlaces {
		s.Places.Count = 1
	}
	if s.Places.Exists() {
		s.Places.Pool = cmp.Or(s.Places.Pool, "resourceclaim/"+name)
	}
}

// completeModel fills in what follows from the settings of a model server, and returns what is wrong with them together.
func (s *Settings) completeModel(workload metav1.ObjectMeta, values labels.Set) (faults []string) {
	light := s.LightSleep
	switch {
	case light.Pause.Path != "" && !values.Has(ResumeKey):
		faults = append(faults, PauseKey+" names a request: give "+ResumeKey+" too, such as :8000/wake_up")
	case light.Resume.Path != "" && !values.Has(PauseKey):
		faults = append(faults, ResumeKey+" needs "+PauseKey+": give that too, such as :8000/sleep")
	}
	if light.Exists() && !values.Has(keepWarmKey) {
		s.KeepWarm = defaultPausedFor
	}
	if values.Has(turnKey) {
		s.PlaceTurn = s.Turn
	}
	// The other apps of a Namespace take no places.
	if !light.Exists() && !metav1.HasAnnotation(workload, PlacesKey) && !metav1.HasLabel(workload, PlacesKey) {
		s.Places = Places{}
	}
	s.Models, s.OwnPlaces = OwnModels(workload), values.Has(PlacesKey)
	return faults
}

func parseModel(value string) (string, error) {
	if len(value) > LongestModel || strings.ContainsFunc(value, unicode.IsControl) {
		return "", fmt.Errorf("give names of up to %d bytes with commas between them, such as qwen3, Qwen/Qwen3-8B", LongestModel)
	}
	return value, nil
}

var (
	requestForm = regexp.MustCompile(`(?s)^(?:(?i:(GET|POST|PUT|PATCH|DELETE))\s+)?([^{]+?)\s*(\{.*)?$`)
	placesForm  = regexp.MustCompile(`^(?:([a-z0-9][a-z0-9.-]{0,62})\s*[=:]\s*)?(\d{1,4})$`)
)

func (l *LightSleep) readPause(value string) (err error) {
	switch name := strings.NewReplacer(".", "", "-", "", "_", "", " ", "").Replace(word(value)); name {
	case "vllm":
		l.Server = VLLM
	case "llamacpp", "llamaserver":
		l.Server = LlamaCPP
	case "", "false", "no", "off", "none":
	default:
		if l.Pause, err = parsePodRequest(value); err != nil {
			return fmt.Errorf("give %s or %s, or else %w", VLLM, LlamaCPP, err)
		}
	}
	return nil
}

func parsePodRequest(value string) (PodRequest, error) {
	value, _ = parseQuery(value)
	if value == "" {
		return PodRequest{}, nil
	}
	if form := requestForm.FindStringSubmatch(value); form != nil {
		at, err := parseBusyProbe(form[2])
		if err == nil && at.Exists() && (form[3] == "" || json.Valid([]byte(form[3]))) {
			return PodRequest{cmp.Or(strings.ToUpper(form[1]), http.MethodPost), at.Port, at.Path, form[3]}, nil
		}
	}
	return PodRequest{}, errors.New(`give a port of the pod, a path and any JSON, such as :8000/sleep or POST :8000/free {"all": true}`)
}

func parsePlaces(value string) (Places, error) {
	form := placesForm.FindStringSubmatch(word(value))
	if form == nil {
		return Places{}, errors.New("give a number such as 2, a pool's name and a number such as gpu-a=2, or 0 for no limit")
	}
	count, _ := strconv.ParseInt(form[2], 10, 32) // It has at most four digits.
	if count == 0 {
		return Places{}, nil
	}
	return Places{form[1], int32(count)}, nil
}
