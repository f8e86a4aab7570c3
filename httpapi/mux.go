package httpapi

import (
	"net/http"
	"strings"

	"github.com/sark/sark/domain"
)

const (
	threadsPath = "/api/threads/"
	// idGuard goes before a thread id while a request is routed.
	idGuard = "_"
)

// A threadMux routes any thread id. The standard mux would take "..", "." and "%2F" for path structure.
type threadMux struct {
	mux *http.ServeMux
}

func newThreadMux() threadMux { return threadMux{http.NewServeMux()} }

func (m threadMux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w = w.(routed).ResponseWriter //nolint:forcetypeassert // ServeHTTP wraps every writer.
		if id := r.PathValue("id"); id != "" {
			id = strings.TrimPrefix(id, idGuard)
			if err := domain.CheckThreadID(id); err != nil {
				writeProblem(w, http.StatusBadRequest, domain.Classify(err).Message)
				return
			}
			r.SetPathValue("id", id)
		}
		handler(w, r)
	})
}

func (m threadMux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if rest, found := strings.CutPrefix(r.URL.EscapedPath(), threadsPath); found {
		url := *r.URL
		url.Path, url.RawPath = threadsPath+idGuard+url.Path[len(threadsPath):], threadsPath+idGuard+rest
		r = r.WithContext(r.Context())
		r.URL = &url
	}
	m.mux.ServeHTTP(routed{w}, r)
}

// routed is the writer that the mux itself answers on, when no route matches.
type routed struct {
	http.ResponseWriter
}

func (w routed) WriteHeader(status int) {
	w.Header().Del("Location")
	if status == http.StatusMethodNotAllowed {
		writeProblem(w.ResponseWriter, status, "This route does not take that method.")
		return
	}
	writeProblem(w.ResponseWriter, http.StatusNotFound, "There is no such route. A thread id must be percent-encoded, slashes included.")
}

func (w routed) Write(p []byte) (int, error) { return len(p), nil }

// ThreadPath is the input that names a thread.
type ThreadPath struct {
	ID string `path:"id" doc:"The thread's id." example:"demo"`
}
