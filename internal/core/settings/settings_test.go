package settings

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/test/fuzzing"
)

func annotated(key, value string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Annotations: map[string]string{"torpor/" + key: value}}
}

func readOne(key, value string) Settings {
	return Read(annotated(key, value), metav1.ObjectMeta{})
}

func TestSettingsMeanWhatTheyLookLike(t *testing.T) {
	t.Parallel()
	idleAfter := func(d time.Duration) func(*Settings) { return func(s *Settings) { s.IdleAfter = d } }
	paused := func(server Server) func(*Settings) {
		return func(s *Settings) { s.LightSleep.Server, s.KeepWarm, s.StayInPath = server, time.Hour, true }
	}
	busyProbe := func(port intstr.IntOrString, path string) func(*Settings) {
		return func(s *Settings) { s.BusyProbe = BusyProbe{port, path} }
	}
	for _, c := range []struct {
		key, value string
		want       func(*Settings)
	}{
		{"enabled", "True", func(s *Settings) { s.Enabled = true }},
		{"enabled", " yes ", func(s *Settings) { s.Enabled = true }},
		{"enabled", "OFF", func(s *Settings) { s.OptedOut = true }},
		{"group", " pr-42, ", func(s *Settings) { s.Group = "pr-42" }},
		{"order", " -1 ", func(s *Settings) { s.Order = -1 }},
		{"idle-after", "20M", idleAfter(20 * time.Minute)},
		{"idle-after", " 20 min ", idleAfter(20 * time.Minute)},
		{"idle-after", "1d", idleAfter(24 * time.Hour)},
		{"idle-after", "1h30m", idleAfter(90 * time.Minute)},
		{"idle-after", "1 hour, 30 minutes,", idleAfter(90 * time.Minute)},
		{"idle-after", "1.5h", idleAfter(90 * time.Minute)},
		{"idle-after", "Never", idleAfter(Never)},
		{"keep-warm", " Forever,", func(s *Settings) { s.KeepWarm = Forever }},
		{"keep-warm", "2 hours", func(s *Settings) { s.KeepWarm = 2 * time.Hour }},
		{"keep-warm", "0s", func(*Settings) {}},
		{"keep-warm", "False", func(*Settings) {}},
		{"keep-warm", "", func(*Settings) {}},
		{"turn", "2 min", func(s *Settings) { s.Turn, s.PlaceTurn, s.StayInPath = 2*time.Minute, 2*time.Minute, true }},
		{"turn", "0", func(s *Settings) { s.PlaceTurn = 0 }},
		{"model", ` "Qwen/Qwen3-8B", qwen3:8b,`, func(s *Settings) { s.Models, s.StayInPath = []string{"Qwen/Qwen3-8B", "qwen3:8b"}, true }},
		{"pause", " vLLM ", paused(VLLM)},
		{"pause", "llama-cpp", paused(LlamaCPP)},
		{"pause", "Llama.CPP", paused(LlamaCPP)},
		{"pause", "off", func(*Settings) {}},
		{"places", " 2,", func(s *Settings) { s.Places, s.OwnPlaces, s.StayInPath = Places{Count: 2}, true, true }},
		{"places", "GPU-a = 2", func(s *Settings) { s.Places, s.OwnPlaces, s.StayInPath = Places{"gpu-a", 2}, true, true }},
		{"places", "0", func(s *Settings) { s.OwnPlaces = true }},
		{"priority", " +10 ", func(s *Settings) { s.Priority = 10 }},
		{"wake-replicas", " 3,", func(s *Settings) { s.WakeReplicas = 3 }},
		{"busy-bytes", "4 KiB", func(s *Settings) { s.BusyBytes, s.OwnBusyBytes = 4096, true }},
		{"busy-bytes", "2k", func(s *Settings) { s.BusyBytes, s.OwnBusyBytes = 2000, true }},
		{"busy-cpu", " 500 M", func(s *Settings) { s.BusyCPU = 0.5 }},
		{"busy-cpu", "1.5", func(s *Settings) { s.BusyCPU = 1.5 }},
		{"busy-probe", ":8080/Busy?all", busyProbe(intstr.FromInt32(8080), "/Busy?all")},
		{"busy-probe", " 8080 /busy,", busyProbe(intstr.FromInt32(8080), "/busy")},
		{"busy-probe", "http://localhost:8080/busy", busyProbe(intstr.FromInt32(8080), "/busy")},
		{"busy-probe", "/busy:8080", busyProbe(intstr.FromInt32(8080), "/busy")},
		{"busy-probe", "Admin/busy", busyProbe(intstr.FromString("admin"), "/busy")},
		{"busy-probe", "", func(*Settings) {}},
		{"early-probe", "Eager", func(s *Settings) { s.EarlyProbe = ProbeEagerly }},
		{"early-probe", "no", func(s *Settings) { s.EarlyProbe = ProbeNever }},
		{"sticky", "No", func(s *Settings) { s.Sticky = new(false) }},
		{"routing", "Slice", func(s *Settings) { s.Routing = routing.Slice }},
		{"quiet-streams", "close", func(s *Settings) { s.CloseQuietStreams = true }},
		{"accept", "Job, no-waker,", func(s *Settings) { s.Accept = []risk.Name{"job", "no-waker"} }},
		{"ignore-agents", "", func(s *Settings) { s.IgnoreAgents = nil }},
		{"awake-until", "2030-01-31 18:00:00z", func(s *Settings) { s.AwakeUntil = time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC) }},
		{"metrics", "requests <= 500 / 10 min,", func(s *Settings) {
			s.Metrics = []Metric{{Name: "requests", Threshold: 500, Window: 10 * time.Minute}}
		}},
	} {
		want := Read(metav1.ObjectMeta{}, metav1.ObjectMeta{})
		c.want(&want)
		if diff := cmp.Diff(want, readOne(c.key, c.value)); diff != "" {
			t.Errorf("%s: %q\n%s", c.key, c.value, diff)
		}
	}
}

func TestUnreadableSettingIsNamedWithTheWayOut(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"idle-after", "15", "give a unit, such as 15m or 2h"},
		{"idle-after", "", "give a unit"},
		{"idle-after", "0s", "above zero"},
		{"idle-after", "-5m", "give a duration"},
		{"idle-after", "15 parsecs", "give a duration"},
		{"hold-timeout", "99999999999999999999d", "under ten years"},
		{"keep-warm", "true", "or forever, or 0 for none"},
		{"keep-warm", "never", "or forever, or 0 for none"},
		{"keep-warm", "30", "give a unit"},
		{"turn", "forever", "give a duration"},
		{"turn", "2ms", "a second or more"},
		{"pause", "true", "give vllm or llama.cpp, or else"},
		{"pause", "http://shop:8000/sleep", "a port of the pod"},
		{"pause", ":8000/sleep {all", "any JSON"},
		{"resume", "/wake_up", "a port of the pod"},
		{"places", "-1", "such as gpu-a=2"},
		{"priority", "high", "such as -1"},
		{"enabled", "maybe", "give true or false"},
		{"wake-replicas", "0", "above zero"},
		{"max-held", "99999999999", "a whole number"},
		{"busy-bytes", "lots", "such as 512 or 4Ki"},
		{"busy-cpu", "0", "such as 200m"},
		{"busy-probe", "/busy", "such as :8080/busy"},
		{"busy-probe", "8080", "such as :8080/busy"},
		{"busy-probe", "70000/busy", "such as :8080/busy"},
		{"busy-probe", "http://shop:8080/busy", "a port of the pod"},
		{"busy-probe", "http://shop/busy", "a port of the pod"},
		{"busy-probe", "https://:8443/busy", "plain HTTP"},
		{"early-probe", "fast", "true, false or eager"},
		{"routing", "dns", "selector, slice, header"},
		{"accept", "kube-system", "give one of loses-data"},
		{"metrics", "requests<5/10m", "NAME<=THRESHOLD/WINDOW"},
		{"ignore-paths", "healthz", "such as /healthz"},
		{"order", "first", "such as -1"},
		{"group", "web, db", "such as preview"},
		{"awake", "Mon-Fri 08:00-19:00 Berlin", `"Berlin" is not an IANA time zone: give hours such as Mon-Fri 08:00-19:00 Europe/Berlin`},
		{"awake-until", "tomorrow", "with its zone"},
	} {
		if got := readOne(c[0], c[1]).Invalid; !strings.HasPrefix(got, "torpor/"+c[0]+` is "`+c[1]+`": `) || !strings.Contains(got, c[2]) {
			t.Errorf("%s: %q gives the fault %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestDefaultsInTheReferenceAreTheRealOnes(t *testing.T) {
	t.Parallel()
	for _, setting := range Catalogue() {
		if value, literal := strings.CutPrefix(strings.TrimSuffix(setting.Default, "`"), "`"); literal {
			got, want := readOne(strings.TrimPrefix(setting.Key, "torpor/"), value), Read(metav1.ObjectMeta{}, metav1.ObjectMeta{})
			if got.HoldTimeout == DefaultHoldTimeout {
				got.HoldTimeout = 0 // The DLX fills it in.
			}
			// Giving one of the two limits also says that less is no use.
			if got.OwnBusyBytes = false; got.BusyCPU == DefaultBusyCPU {
				got.BusyCPU = 0
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s: %s", setting.Key, diff)
			}
		}
	}
}

func TestUnknownKeyGetsTheNearestKnownOne(t *testing.T) {
	t.Parallel()
	got := readOne("idle_after", "5m")
	if want := []string{"torpor/idle_after is not a setting: the nearest is torpor/idle-after"}; !cmp.Equal(got.Unknown, want) || got.Invalid != "" {
		t.Errorf("got the warnings %q and the fault %q", got.Unknown, got.Invalid)
	}
}

func TestQuotesAroundAValueChangeNothing(t *testing.T) {
	t.Parallel()
	for key, value := range map[string]string{
		"enabled": "false", "idle-after": "30m", "group": "shop", "ignore-paths": "/a, /b", "ignore-agents": "curl", "query": `up{job="a"}`,
		"awake": "Mon 8-18", "busy-probe": ":8080/busy", "awake-until": "2030-01-31T18:00:00Z", "accept": "udp",
	} {
		want := Read(annotated(key, value), metav1.ObjectMeta{})
		for _, form := range []string{`"%s"`, ` '%s' `, "“%s”"} {
			if got := Read(annotated(key, fmt.Sprintf(form, value)), metav1.ObjectMeta{}); want.Invalid != "" || !reflect.DeepEqual(got, want) {
				t.Errorf("%s as "+form+": got %+v", key, value, got)
			}
		}
	}
	if got := Read(annotated("ignore-paths", `"/a", "/b"`), metav1.ObjectMeta{}).IgnorePaths; !cmp.Equal(got, []string{"/a", "/b"}) {
		t.Error("each item in quotes: ", got)
	}
}

func TestSettingInTheWrongPlaceIsTakenOrNamed(t *testing.T) {
	t.Parallel()
	labelled := metav1.ObjectMeta{Labels: map[string]string{IdleAfterKey: "1h"}}
	if got := Read(labelled, annotated("idle-after", "2h")); got.IdleAfter != time.Hour || len(got.Unknown) > 0 {
		t.Errorf("as a label: %+v", got)
	}
	labelled.Annotations = map[string]string{IdleAfterKey: "3h"}
	if got := Read(labelled, metav1.ObjectMeta{}).IdleAfter; got != 3*time.Hour {
		t.Error("as a label and an annotation: ", got)
	}
	for _, c := range []struct {
		key, value, meant string
		staysUp           bool
	}{
		{"torpor.io/idle-after", "1h", IdleAfterKey, false}, {"Torpor/Awake", "8-18", AwakeKey, false}, {"torpor.group", "a", GroupKey, false},
		{"torpor/enable", "true", EnabledKey, false}, {"torpor.io/enabled", "false", EnabledKey, true}, {"torpor/disabled", "true", EnabledKey, true},
	} {
		got := Read(metav1.ObjectMeta{Labels: map[string]string{c.key: c.value}}, annotated("enabled", "true"))
		if !cmp.Equal(got.Unknown, []string{c.key + " is not a setting: the nearest is " + c.meant}) || strings.Contains(got.Invalid, "opt it out") != c.staysUp {
			t.Errorf("%s: got the warnings %q and the fault %q", c.key, got.Unknown, got.Invalid)
		}
	}
	if got := Misplaced([]string{IdleAfterKey, AwakeKey}, labelled); len(got) != 1 || !strings.HasPrefix(got[0], AwakeKey+" is on its pod template") {
		t.Error("on the pods: ", got)
	}
}

func TestNamespaceHoldsATeamsHolidays(t *testing.T) {
	t.Parallel()
	team, newYear := annotated("holidays", "2031-01-01"), time.Date(2031, 1, 1, 12, 0, 0, 0, time.UTC)
	own := annotated("awake", "Mon-Fri 8-18 except 2031-01-02")
	if got := Read(own, team).Awake.At(newYear); !got.Until.IsZero() || got.Next.Day() != 3 {
		t.Errorf("on a holiday: %+v", got)
	}
	own.Annotations["torpor/holidays"] = ""
	if got := Read(own, team).Awake.At(newYear); got.Until.IsZero() {
		t.Errorf("for an app that keeps none: %+v", got)
	}
}

func TestWorkloadOverridesItsNamespace(t *testing.T) {
	t.Parallel()
	namespace := annotated("idle-after", "1h")
	namespace.Labels = map[string]string{EnabledKey: "true"}
	if s := Read(metav1.ObjectMeta{}, namespace); !s.Enabled || s.IdleAfter != time.Hour {
		t.Errorf("the defaults give %+v", s)
	}
	if s := Read(annotated("idle-after", "2h"), namespace); s.IdleAfter != 2*time.Hour {
		t.Errorf("its own idle-after gives %s", s.IdleAfter)
	}
	torn := annotated("enabled", "false")
	torn.Labels = namespace.Labels
	if Read(torn, namespace).Enabled {
		t.Error("an annotation that opts out lost to a label")
	}
}

func TestIgnoreRules(t *testing.T) {
	t.Parallel()
	s := readOne("ignore-paths", "/healthz, /status/*, *.ico")
	for request, want := range map[[2]string]bool{
		{"/healthz", ""}: true, {"/healthz/more", ""}: false, {"/status/a/b", ""}: true, {"/status", ""}: false, {"/a/favicon.ico", ""}: true,
		{"/", "kube-probe/1.34"}: true, {"/", "My PROMETHEUS"}: true, {"/", "curl/8"}: false,
	} {
		if s.Ignores(Request{Method: "GET", Path: request[0], Agent: request[1]}) != want {
			t.Errorf("ignoring %q should be %t", request, want)
		}
	}
}

func TestOnlyARequestThatReadsIsEverIgnored(t *testing.T) {
	t.Parallel()
	const check = "/grpc.health.v1.Health/Check"
	for request, want := range map[Request]bool{
		{Method: "GET", Path: "/"}: true, {Method: "HEAD", Path: "/"}: true, {Method: "OPTIONS", Path: "*"}: true,
		{Method: "POST", Path: check, GRPC: true}: true, {Method: "POST", Path: "/grpc.health.v1.Health/Watch", GRPC: true}: true,

		{Method: "POST", Path: "/api/v2/alerts"}: false, {Method: "PUT", Path: "/"}: false, {Method: "PATCH", Path: "/"}: false,
		{Method: "DELETE", Path: "/"}: false, {Method: "CONNECT"}: false, {Method: "PURGE", Path: "/"}: false, {Method: "get", Path: "/"}: false,
		{Method: "POST", Path: check}: false, {Method: "POST", Path: "/shop.Orders/Check", GRPC: true}: false,
		{Method: "POST", Path: check + "/../../shop.Orders/Place", GRPC: true}: false,
	} {
		byPath, byAgent, named := readOne("ignore-paths", "*"), readOne("ignore-agents", "Prometheus"), request
		named.Agent = "Prometheus/3.5.0"
		if byPath.Ignores(request) != want || byAgent.Ignores(named) != want || byAgent.Ignores(request) {
			t.Errorf("ignoring %+v should be %t where a setting names it, and false elsewhere", request, want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"", "15", "1h30m,", "1e9d", "9999999999.9999999999Gi", "a<=1/1s,b<=2/2", "/*/**", "\x1b[2J\u202e", "2030-01-31T18:00:00+99:99"} {
		f.Add(seed)
	}
	for _, seed := range []string{"1e-99999999", "1e99999999", "2030-01-31T18:00:00+24:00", strings.Repeat("1-2 ", 2000), strings.Repeat("2031-01-01,", 20000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		fuzzing.Cap(t, len(value))
		for _, setting := range Catalogue() {
			key := setting.Key
			s := readOne(strings.TrimPrefix(key, "torpor/"), value)
			s.Ignores(Request{Method: "GET", Path: value, Agent: value})
			if s.IdleAfter <= 0 && s.IdleAfter != Never || s.StartTimeout <= 0 || s.HoldTimeout < 0 || s.MaxHeld <= 0 || s.WakeReplicas < 0 || s.BusyBytes < 0 {
				t.Errorf("%s gives %+v", key, s)
			}
			if _, err := json.Marshal(s.AwakeUntil); err != nil {
				t.Errorf("%s gives a time that no record can hold: %v", key, err)
			}
			if strings.ContainsFunc(s.Invalid, func(r rune) bool { return r < ' ' }) || len(s.Invalid) > 2000 {
				t.Errorf("%s gives a fault that is not one short line: %q", key, s.Invalid)
			}
		}
		if d, err := ParseDuration(value); err == nil && d >= time.Second {
			if again, err := ParseDuration(FormatDuration(d)); err != nil || again != d.Round(time.Second) {
				t.Errorf("%s is written as %s, and read as %s: %v", d, FormatDuration(d), again, err)
			}
		}
	})
}

func TestHealthChecksAreIgnoredByDefaultAndPeopleAreNot(t *testing.T) {
	t.Parallel()
	defaults := Read(metav1.ObjectMeta{}, metav1.ObjectMeta{})
	for agent, ignored := range map[string]bool{
		"GoogleHC/1.0": true, "ELB-HealthChecker/2.0": true, "Edge Health Probe": true, "Azure Traffic Manager Endpoint Monitor": true,
		"Amazon-Route53-Health-Check-Service (ref 1; report http://amzn.to/1vsZADi)":                             true,
		"GoogleStackdriverMonitoring-UptimeChecks(https://cloud.google.com/monitoring)":                          true,
		"Mozilla/5.0 (compatible; Cloudflare-Healthchecks/1.0; +https://www.cloudflare.com/; healthcheck-id: 1)": true,
		"Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)":                                 true,
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/140.0 Safari/537.36 Edg/140.0":                         false,
		"curl/8.5.0": false, "Go-http-client/1.1": false, "": false,
	} {
		if defaults.Ignores(Request{Method: "GET", Path: "/", Agent: agent}) != ignored {
			t.Errorf("ignoring %q should be %t", agent, ignored)
		}
	}
}

func TestAcceptedRisksAddUp(t *testing.T) {
	t.Parallel()
	accepting := func(names string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Annotations: map[string]string{"torpor/accept": names}}
	}
	for own, want := range map[string]string{"job": "[udp owned job]", "": "[udp owned]"} {
		if s := Read(accepting(own), accepting("udp, owned")); fmt.Sprint(s.Accept) != want || s.Invalid != "" {
			t.Errorf("with %q of its own it accepts %v: %s", own, s.Accept, s.Invalid)
		}
	}
}

func TestAppThatIsJudgedByMetricsCannotStayWarm(t *testing.T) {
	t.Parallel()
	workload := annotated("metrics", "requests<=0/10m")
	if got := Read(workload, annotated("keep-warm", "1h")).Invalid; !strings.Contains(got, "give torpor/query in place of torpor/metrics") {
		t.Errorf("the fault is %q", got)
	}
	workload.Annotations["torpor/keep-warm"] = "0"
	if got := Read(workload, annotated("keep-warm", "1h")).Invalid; got != "" {
		t.Errorf("the way out gives %q", got)
	}
}

func TestValuesPastTheLimitsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for want, s := range map[string]Settings{
		"give CPU above zero as in a pod's requests": readOne("busy-cpu", "1e-99999999"),
		"has 8193 bytes: give at most 8192":          readOne("query", strings.Repeat("x", 8193)),
		"give at most 50 ranges":                     readOne("awake", strings.Repeat("08:00-09:00 ", 51)),
	} {
		if !strings.Contains(s.Invalid, want) {
			t.Errorf("the fault is %q, want %q", s.Invalid, want)
		}
	}
	if s := readOne("busy-cpu", "25e-2"); s.BusyCPU != 0.25 {
		t.Errorf("a small exponent gives %v: %s", s.BusyCPU, s.Invalid)
	}
}

func TestBadDefaultIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		"idle-after=15": "give a unit", "idel-after=1m": "the nearest is torpor/idle-after", "enabled=true": "give a selector",
		"torpor/query=sum(up{a=\"b\"})": "", " idle-after =15 Min": "",
	} {
		if _, err := ParseDefaults([]string{entry}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", entry, err, want)
		}
	}
}
