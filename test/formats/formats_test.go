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
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/porttable"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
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
	ports := func(text string) (string, error) {
		table, err := porttable.Read(text)
		return stored.Encode(table), err
	}
	switched := func(text string) (string, error) {
		mark, err := stored.ReadSwitched(noting("torpor/switched", text))
		return stored.Encode(mark), err
	}
	for name, reread := range map[string]func(string) (string, error){
		"record-1-overdue": record, "install-1-foreign": spec,
		"record-1": record, "record-1-group": record, "record-1-release": record, "record-1-policies": record,
		"install-1": spec, "install-1-kinds": spec, "install-1-dns": spec, "ports-1": ports, "ports-1-hosts": ports,
		"record-1-autoscaler": record, "install-1-switches": spec, "switched-1": switched, "switched-1-companion": switched,
		"record-1-room": record, "record-1-queue": record, "record-1-behind": record, "record-1-damage": record, "record-1-history": record,
		"record-1-resume": record,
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
	for _, name := range []string{"report-1", "report-1-ignored", "report-1-packed"} {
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
	report := stored.ReadReport(&coordinationv1.Lease{ObjectMeta: noting("torpor/report", sample(t, "report-1-packed"))})
	want := stored.AppUse{LastUse: report.Started.Add(time.Minute), Open: 2, IgnoredBytes: 300, Agreed: "K3JD7Q2MZ4XA"}
	if got := report.Use(sampleUID); got != want || !report.Listens(10) || report.Listens(11) {
		t.Errorf("the report is read as %+v", report)
	}
}

func TestSecondPartOfThePortTableIsReadWholeAndANewerOneRefused(t *testing.T) {
	t.Parallel()
	var data []byte
	if err := json.Unmarshal([]byte(sample(t, "ports-more-1")), &data); err != nil {
		t.Fatal(err)
	}
	more, err := stored.ReadMorePorts(data)
	port := porttable.Table{}.Join(more).Port(stored.PortClaim{Workload: sampleUID, Service: "shop", Port: "web"})
	if err != nil || port != 15100 || !bytes.Equal(more.Bytes(), data) {
		t.Errorf("it is read as %+v, with the port %d: %v", more, port, err)
	}
	data[0] = 99
	if _, err := stored.ReadMorePorts(data); err == nil || !strings.Contains(err.Error(), "upgrade Torpor") {
		t.Errorf("a newer one gives %v", err)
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
