package sample

import (
	"io"
	"net/http"
	"os"
)

// ReleaseHeader says which release has answered at /note.
const ReleaseHeader = "Sample-Release"

// Note keeps one text in a file: POST sets it, and GET returns it.
func Note(release, file string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pod, _ := os.Hostname() // Empty will do.
		w.Header().Set(PodHeader, pod)
		w.Header().Set(ReleaseHeader, release)
		if r.Method != http.MethodPost {
			text, _ := os.ReadFile(file) // One that is missing is empty.
			_, _ = w.Write(text)
			return
		}
		text, err := io.ReadAll(r.Body)
		if err == nil {
			err = os.WriteFile(file, text, 0o600)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}
