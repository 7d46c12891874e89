// Package formats checks that what a release has stored in a cluster is still read whole. Its samples are never edited:
// a new version of a format gets a new one.
package formats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

func noting(key, text string) metav1.ObjectMeta {
	return metav1.ObjectMeta{UID: "be9cea19", Annotations: map[string]string{key: text}}
}

func TestStoredFormatsAreReadWholeAndNewerOnesRefused(t *testing.T) {
	t.Parallel()
	// Each reads a text, and writes again what it has read.
	record := func(text string) (string, error) {
		record, err := stored.ReadRecord(noting("torpor/record", text))
		return stored.Encode(record), err
	}
	spec := func(text string) (string, error) {
		in := install.Read(&coordinationv1.Lease{ObjectMeta: noting("torpor/install", text)})
		return stored.Encode(in.Spec), in.Unreadable
	}
	switched := func(text string) (string, error) {
		mark, err := stored.ReadSwitched(noting("torpor/switched", text))
		return stored.Encode(mark), err
	}
	for name, reread := range map[string]func(string) (string, error){
		"record-1-overdue": record, "install-1-foreign": spec,
		"record-1": record, "record-1-group": record, "record-1-release": record, "record-1-policies": record,
		"install-1": spec, "install-1-kinds": spec, "install-1-dns": spec,
		"record-1-autoscaler": record, "install-1-switches": spec, "switched-1": switched, "switched-1-companion": switched,
		"record-1-room": record, "record-1-queue": record, "record-1-behind": record, "record-1-damage": record, "record-1-history": record,
		"record-1-calls": record, "record-1-paused": record, "install-1-defaults": spec,
		"record-1-resume": record, "record-1-proof": record, "install-1-placeholder": spec,
		"helper-1": func(text string) (string, error) {
			helper, err := stored.ReadHelper(new(noting("torpor/helper", text)))
			return stored.Encode(helper), err
		},
		"suspended-1": func(text string) (string, error) {
			mark, err := stored.ReadSuspension(noting("torpor/suspended", text))
			return stored.Encode(mark), err
		},
	} {
		text := sample(t, name)
		if got, err := reread(text); got != text || err != nil {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(text, got))
		}
		if _, err := reread(newer(text)); err == nil || !strings.Contains(err.Error(), "upgrade Torpor") {
			t.Errorf("a newer %s gives %v", name, err)
		}
	}
}

func newer(text string) string { return strings.Replace(text, `"version":1`, `"version":99`, 1) }

func TestReportIsReadWholeAndANewerOneAgreesToNothing(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"report-1", "report-1-ignored", "report-1-packed", "report-1-uses"} {
		text := sample(t, name)
		if got := stored.Encode(stored.ReadReport(&coordinationv1.Lease{ObjectMeta: noting("torpor/report", text)})); got != text {
			t.Error(cmp.Diff(text, got))
		}
		if got := stored.ReadReport(&coordinationv1.Lease{ObjectMeta: noting("torpor/report", newer(text))}); got.Apps != nil || got.Listens(8090) {
			t.Errorf("a newer report is read as %+v", got)
		}
	}
}

const sampleUID = "be9cea19-1111-4222-8333-444455556666"

func TestPackedReportMeansWhatItDid(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"report-1-packed", "report-1-uses"} {
		report := stored.ReadReport(&coordinationv1.Lease{ObjectMeta: noting("torpor/report", sample(t, name))})
		want := stored.AppUse{LastUse: report.Started.Add(time.Minute), Open: 2, IgnoredBytes: 300, Agreed: "K3JD7Q2MZ4XA"}
		if got := report.Use(sampleUID); got != want || !report.Listens(10) || report.Listens(11) {
			t.Errorf("%s is read as %+v", name, report)
		}
	}
}

func binarySample(t *testing.T, name string) (data []byte) {
	t.Helper()
	if err := json.Unmarshal([]byte(sample(t, name)), &data); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEachPortTableIsReadWholeAndANewerOneRefused(t *testing.T) {
	t.Parallel()
	first := func(name string) corev1.ConfigMap {
		return corev1.ConfigMap{Data: map[string]string{"table": sample(t, name)}}
	}
	binary := func(key string, data []byte) corev1.ConfigMap {
		return corev1.ConfigMap{BinaryData: map[string][]byte{key: data}}
	}
	var none corev1.ConfigMap
	for _, name := range []string{"ports-1", "ports-1-hosts"} {
		var want struct {
			Next   int32
			Claims map[int32]struct{ Workload, Service, Port, Host string }
		}
		table, err := stored.ReadPortTable(first(name), none)
		if json.Unmarshal([]byte(sample(t, name)), &want) != nil || err != nil || table.Next != want.Next || len(want.Claims) == 0 {
			t.Errorf("%s is read as %+v: %v", name, table, err)
		}
		for port, c := range want.Claims {
			if got := porttable.From(table).Port(stored.NewClaim(types.UID(c.Workload), c.Service, c.Port, c.Host)); got != port {
				t.Errorf("in %s, %+v has the port %d", name, c, got)
			}
		}
	}
	more, current := binary("table", binarySample(t, "ports-more-1")), binary("claims", binarySample(t, "ports-2"))
	for name, maps := range map[string][2]corev1.ConfigMap{"ports-more-1": {first("ports-1"), more}, "ports-2": {current, none}} {
		table, err := stored.ReadPortTable(maps[0], maps[1])
		if port := porttable.From(table).Port(stored.NewClaim(sampleUID, "shop", "web", "")); err != nil || port != 15100 {
			t.Errorf("%s is read as %+v, with the port %d: %v", name, table, port, err)
		}
	}
	var again corev1.ConfigMap
	table, _ := stored.ReadPortTable(current, none)
	if table.Into(&again); !cmp.Equal(again, current) || table.Next != 20001 || table.NextSpare != 15101 || table.Claims[20000] != stored.Unowned() {
		t.Errorf("ports-2 is read as %+v", table)
	}
	more.BinaryData["table"][0], current.BinaryData["claims"][0] = 99, 99
	newerFirst := corev1.ConfigMap{Data: map[string]string{"table": newer(sample(t, "ports-1"))}}
	for _, maps := range [][2]corev1.ConfigMap{{newerFirst, none}, {first("ports-1"), more}, {current, none}} {
		if _, err := stored.ReadPortTable(maps[0], maps[1]); err == nil || !strings.Contains(err.Error(), "upgrade Torpor") {
			t.Errorf("a newer one gives %v", err)
		}
	}
}

func TestHistoryMeansWhatItDid(t *testing.T) {
	t.Parallel()
	record, _ := stored.ReadRecord(noting("torpor/record", sample(t, "record-1-history")))
	want := []stored.Mark{{At: record.Since.Add(-time.Hour), Condition: stored.Up}, {At: record.Since.Add(-time.Minute), Condition: stored.FailedCrash}, {At: record.Since, Condition: stored.Sleeping}}
	if diff := cmp.Diff(want, record.Savings.History.Marks()); diff != "" {
		t.Error(diff)
	}
}

func TestBooksAndSheetsAreReadWholeAndNewerOnesRefused(t *testing.T) {
	t.Parallel()
	rereadPacked[stored.Books](t, "books-1")
	rereadPacked[stored.Sheet](t, "sheet-1")
}

func rereadPacked[T stored.Books | stored.Sheet](t *testing.T, name string) {
	t.Helper()
	unpack := func(text string) (T, error) {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write([]byte(text))
		_ = writer.Close()
		return stored.Unpack[T](packed.Bytes(), name)
	}
	text := sample(t, name)
	if got, err := unpack(text); stored.Encode(got) != text || err != nil {
		t.Errorf("%s: %v\n%s", name, err, cmp.Diff(text, stored.Encode(got)))
	}
	if _, err := unpack(newer(text)); err == nil || !strings.Contains(err.Error(), "upgrade Torpor") {
		t.Errorf("a newer %s gives %v", name, err)
	}
}

func TestSavedOriginalsAreRestored(t *testing.T) {
	t.Parallel()
	spec := func(selector map[string]string, first, second intstr.IntOrString) corev1.ServiceSpec {
		return corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Protocol: "TCP", TargetPort: first}, {Protocol: "TCP", TargetPort: second}}}
	}
	service := &corev1.Service{
		ObjectMeta: noting("torpor/redirect", sample(t, "service-1")),
		Spec:       spec(map[string]string{"app": "scaler", "component": "dlx"}, intstr.FromInt32(20007), intstr.FromInt32(20008)),
	}
	ingress := &networkingv1.Ingress{ObjectMeta: noting("torpor/redirect", sample(t, "ingress-1"))}
	ingress.Annotations[routing.SnippetKey] = "proxy_set_header X-App-Target \"shop\";\n"

	writes := routing.Route{Service: service, Ingresses: []*networkingv1.Ingress{ingress}}.Writes(routing.Goal{Position: routing.PodsOnly})
	want := spec(map[string]string{"app": "shop"}, intstr.FromString("http"), intstr.FromInt32(9000))
	if diff := cmp.Diff(want, writes[0].Service.After.Spec); diff != "" || len(writes[1].Ingress.After.Annotations) != 0 {
		t.Errorf("the Ingress keeps %v, and the Service:\n%s", writes[1].Ingress.After.Annotations, diff)
	}

	service.Annotations["torpor/redirect"] = newer(service.Annotations["torpor/redirect"])
	if routing.Unreadable(service) == nil || routing.Original(service) != service {
		t.Error("a newer redirect is not left alone")
	}
}
