package health

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestStalledPartFailsBothProbes(t *testing.T) {
	t.Parallel()
	for stall, want := range map[error]int{nil: http.StatusOK, errors.New("it hangs"): http.StatusServiceUnavailable} {
		m, err := Serve("127.0.0.1:0", false, Part{Ready: func() bool { return true }, Stalled: func() error { return stall }})
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{"/healthz", "/readyz"} {
			answer := httptest.NewRecorder()
			if m.server.Handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)); answer.Code != want {
				t.Errorf("with the stall %v, %s gives %d", stall, path, answer.Code)
			}
		}
		m.Close()
	}
}
