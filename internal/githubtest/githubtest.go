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

// DefaultBranch is a new repository's.
const DefaultBranch = "main"

// Submodule is for CommitTo.
const Submodule = "Subproject commit "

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
	postStatus  int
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

// Create makes an empty private repository.
func (s *Server) Create(repo string) {
	s.tb.Helper()
	require.NoError(s.tb, os.MkdirAll(s.dir(repo), 0o700))
	s.Git(repo, "init", "--bare", "--initial-branch", DefaultBranch)
	s.Git(repo, "config", "http.receivepack", "true")
	s.Git(repo, "config", "receive.advertisePushOptions", "true")
	s.Git(repo, "config", "receive.autogc", "false")
}

// defaultOf returns a repository's default branch. In one that was empty, that is the first to be pushed.
func (s *Server) defaultOf(repo string) string {
	head, _ := s.git(repo, "", "symbolic-ref", "HEAD")
	if all, _ := s.git(repo, "", "for-each-ref", "--format=%(refname)", "refs/heads"); all != "" && !strings.Contains(all, "\n") {
		head = all
	}
	return strings.TrimPrefix(head, "refs/heads/")
}

// Commit adds files to DefaultBranch, in a repository that it makes if need be.
func (s *Server) Commit(repo string, files map[string]string) {
	s.tb.Helper()
	s.CommitTo(repo, DefaultBranch, files)
}

// CommitTo is Commit for any branch. A content of Submodule and a commit's id makes a submodule.
func (s *Server) CommitTo(repo, branch string, files map[string]string) {
	s.tb.Helper()
	var script strings.Builder
	script.WriteString("commit refs/heads/" + branch + "\ncommitter Dev <dev@example.com> 1700000000 +0000\ndata 6\nChange\n")
	if s.exists(repo) {
		script.WriteString("from refs/heads/" + branch + "^0\n")
	} else {
		s.Create(repo)
	}
	for name, content := range files {
		if commit, ok := strings.CutPrefix(content, Submodule); ok {
			fmt.Fprintf(&script, "M 160000 %s %s\n", commit, name)
			continue
		}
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

// FailTransfers answers git's POSTs with a status, until that is 0. Refs can still be listed.
func (s *Server) FailTransfers(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.postStatus = status
}

func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	repo, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), ".git/")
	_, password, _ := r.BasicAuth() // GitHub's git takes no bearer token.
	s.mu.Lock()
	g, down, postStatus := s.grantOf(password), s.outages > 0, s.postStatus
	s.outages = max(s.outages-1, 0)
	s.mu.Unlock()
	switch {
	case down:
		http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
		return
	case postStatus != 0 && r.Method == http.MethodPost:
		http.Error(w, http.StatusText(postStatus), postStatus)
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
