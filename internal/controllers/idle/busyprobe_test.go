package idle

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

func TestOnlyAnAnswerThatMeansIdleLetsAnAppSleep(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, r.URL.Query().Get("say")) //nolint:gosec // The test's own text.
	}))
	defer server.Close()
	port := corev1.ContainerPort{Name: "admin", Protocol: corev1.ProtocolTCP, ContainerPort: int32(server.Listener.Addr().(*net.TCPAddr).AddrPort().Port())}
	pod := &model.Pod{IPs: []string{"127.0.0.1"}, Ports: []corev1.ContainerPort{port}}
	for path, want := range map[string]string{
		"/204": "", "/200": "", "/200?say=Idle%0D%0A": "", "/200?say=0": "", "/200?say=false": "", "/200?say=%22idle%22": "",
		"/200?say=busy": "at work", "/200?say=3": "at work", "/200?say=true": "at work", "/409": "at work", "/503": "at work",
		"/200?say=hunter2": "neither busy nor idle", "/404?say=idle": "status 404", "/302": "status 302", "/500": "status 500",
	} {
		got := AskBusyProbe(t.Context(), settings.BusyProbe{Port: intstr.FromString("admin"), Path: path}, []*model.Pod{pod})
		if got.Exists() != (want != "") || !strings.Contains(got.Message, want) || strings.Contains(got.Message, "hunter2") {
			t.Errorf("%s gives %+v, want %q", path, got, want)
		}
	}
	server.Close()
	for name, want := range map[string]string{"admin": "does not answer", "other": "no port named other"} {
		if got := AskBusyProbe(t.Context(), settings.BusyProbe{Port: intstr.FromString(name), Path: "/204"}, []*model.Pod{pod}); !strings.Contains(got.Message, want) {
			t.Errorf("the port %s gives %+v, want %q", name, got, want)
		}
	}
}
