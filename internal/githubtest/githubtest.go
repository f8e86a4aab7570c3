// Package githubtest is a double of GitHub Enterprise on loopback: git's own smart-HTTP server, an app's
// tokens, and the pulls API. Like the real one it hides what a token may not see, and protects no branch.
package githubtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // It runs git's own server, in tests.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// DefaultBranch is every repository's.
const DefaultBranch = "main"

// A Server is a running double.
type Server struct {
	// URL is the value for GITHUB_URL.
	URL string

	tb   testing.TB
	root string

	mu       sync.Mutex
	tokens   map[string]*grant
	pulls    []*Pull
	requests []string
	// The faults that a test has asked for.
	noDrafts    bool
	lostReplies int
	hiddenLists int
	tokenDelay  int
	outages     int
}

// New starts a server that stops with the test.
func New(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{tb: tb, root: tb.TempDir(), tokens: map[string]*grant{}}
	mux := http.NewServeMux()
	s.mountAPI(mux)
	mux.HandleFunc("/", s.serveGit)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.RequestURI())
		s.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests counts the requests so far whose method and URI contain words.
func (s *Server) Requests(words string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.requests {
		if strings.Contains(request, words) {
			n++
		}
	}
	return n
}

func (s *Server) dir(repo string) string { return filepath.Join(s.root, repo+".git") }

func (s *Server) exists(repo string) bool {
	_, err := os.Stat(s.dir(repo))
	return err == nil
}

func (s *Server) git(repo, stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"--git-dir", s.dir(repo)}, args...)...) //nolint:gosec,noctx // The test chose them, and git ends by itself.
	cmd.Env, cmd.Stdin = []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// Git runs a command that must succeed in a repository, such as "acme/shop", and returns its output.
func (s *Server) Git(repo string, args ...string) string {
	s.tb.Helper()
	out, err := s.git(repo, "", args...)
	require.NoError(s.tb, err, out)
	return out
}

// Commit adds files to the default branch of a private repository, which it makes if need be.
func (s *Server) Commit(repo string, files map[string]string) {
	s.tb.Helper()
	var script strings.Builder
	script.WriteString("commit refs/heads/" + DefaultBranch + "\ncommitter Dev <dev@example.com> 1700000000 +0000\ndata 6\nChange\n")
	if s.exists(repo) {
		script.WriteString("from refs/heads/" + DefaultBranch + "^0\n")
	} else {
		require.NoError(s.tb, os.MkdirAll(s.dir(repo), 0o700))
		s.Git(repo, "init", "--bare", "--initial-branch", DefaultBranch)
		s.Git(repo, "config", "http.receivepack", "true")
		s.Git(repo, "config", "receive.advertisePushOptions", "true")
		s.Git(repo, "config", "receive.autogc", "false")
	}
	for name, content := range files {
		fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	out, err := s.git(repo, script.String(), "fast-import", "--quiet")
	require.NoError(s.tb, err, out)
}

// Refs lists a repository's refs.
func (s *Server) Refs(repo string) []string {
	s.tb.Helper()
	return strings.Fields(s.Git(repo, "for-each-ref", "--format=%(refname)"))
}

// FailGit answers that many of git's next requests with a 503.
func (s *Server) FailGit(requests int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outages = requests
}

func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	repo, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), ".git/")
	_, password, _ := r.BasicAuth() // GitHub's git takes no bearer token.
	s.mu.Lock()
	g, down := s.grantOf(password), s.outages > 0
	s.outages = max(s.outages-1, 0)
	s.mu.Unlock()
	switch {
	case down:
		http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
		return
	case g == nil:
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		return
	case !s.exists(repo) || !g.sees(repo):
		http.Error(w, "Repository not found.", http.StatusNotFound)
		return
	case strings.Contains(r.RequestURI, "git-receive-pack") && g.Permissions["contents"] != "write":
		http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
		return
	}
	// CGI takes no chunked body, which git sends for a large push.
	body, _ := io.ReadAll(r.Body)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(string(body))), int64(len(body)), nil
	program, _ := exec.LookPath("git")
	env := []string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"}
	(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: env}).ServeHTTP(w, r)
}
