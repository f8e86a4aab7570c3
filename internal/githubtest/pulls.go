package githubtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A Pull is a pull request.
type Pull struct {
	Repo, URL               string `json:"-"`
	Number                  int    `json:"-"`
	Title, Body, Head, Base string
	Draft, Closed           bool
	// merged is the commit that Head had when it was merged.
	merged string
}

type object = map[string]any

// Pulls returns every pull request, oldest first.
func (s *Server) Pulls() (pulls []Pull) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pulls {
		pulls = append(pulls, *p)
	}
	return pulls
}

// ClosePull closes a pull request, as a reviewer would.
func (s *Server) ClosePull(number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulls[number-1].Closed = true
}

// SquashPull merges a pull request as one new commit, and deletes its branch.
func (s *Server) SquashPull(number int) {
	s.tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pulls[number-1]
	p.Closed, p.merged = true, s.Git(p.Repo, "rev-parse", p.Head)
	tree := s.Git(p.Repo, "merge-tree", "--write-tree", p.Base, p.Head)
	commit := s.Git(p.Repo, "-c", "user.name=Dev", "-c", "user.email=dev@example.com", "commit-tree", "-p", p.Base, "-m", p.Title, tree)
	s.Git(p.Repo, "update-ref", "refs/heads/"+p.Base, commit)
	s.Git(p.Repo, "update-ref", fmt.Sprintf("refs/pull/%d/head", number), p.merged)
	s.Git(p.Repo, "update-ref", "-d", "refs/heads/"+p.Head)
}

// RefuseDrafts puts the repositories on a plan that has no draft pull requests.
func (s *Server) RefuseDrafts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noDrafts = true
}

// LoseReply has the next pull request made but answered with a 502, and left out of the next listing.
func (s *Server) LoseReply() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lostReplies++
}

func repoOf(r *http.Request) string { return r.PathValue("owner") + "/" + r.PathValue("repo") }

func problem(status int, message string) (int, any) { return status, object{"message": message} }

func invalid(detail object) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{detail}}
}

func (s *Server) mountAPI(mux *http.ServeMux) {
	const repo = " /api/v3/repos/{owner}/{repo}"
	for pattern, answer := range map[string]func(*http.Request) (int, any){
		"GET" + repo + "/installation":                      s.installation,
		"POST /api/v3/app/installations/4711/access_tokens": s.mint,
		"GET" + repo: s.guarded(func(r *http.Request) (int, any) {
			return http.StatusOK, object{"default_branch": s.defaultOf(repoOf(r))}
		}),
		"GET" + repo + "/pulls":            s.guarded(s.list),
		"POST" + repo + "/pulls":           s.guarded(s.create),
		"PATCH" + repo + "/pulls/{number}": s.guarded(s.update),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			status, body := answer(r)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
}

func (s *Server) guarded(answer func(*http.Request) (int, any)) func(*http.Request) (int, any) {
	return func(r *http.Request) (int, any) {
		switch g := s.grantOf(bearer(r)); {
		case g == nil:
			return problem(http.StatusUnauthorized, "Bad credentials")
		case !s.exists(repoOf(r)) || !g.sees(repoOf(r)):
			return problem(http.StatusNotFound, "Not Found")
		case strings.Contains(r.URL.Path, "/pulls") && g.Permissions["pull_requests"] != "write":
			return problem(http.StatusForbidden, "Resource not accessible by integration")
		}
		return answer(r)
	}
}

func (p *Pull) view() object {
	view := object{
		"number": p.Number, "html_url": p.URL, "title": p.Title, "body": p.Body, "draft": p.Draft, "state": "open", "merged_at": nil,
		"head": object{"ref": p.Head, "sha": p.merged}, "base": object{"ref": p.Base},
	}
	if p.Closed {
		view["state"] = "closed"
	}
	if p.merged != "" {
		view["merged_at"] = "2026-01-02T03:04:05Z"
	}
	return view
}

// list ignores a head that lacks its owner.
func (s *Server) list(r *http.Request) (int, any) {
	found := []object{}
	if s.hiddenLists > 0 {
		s.hiddenLists--
		return http.StatusOK, found
	}
	_, head, filtered := strings.Cut(r.URL.Query().Get("head"), ":")
	for _, p := range slices.Backward(s.pulls) {
		if p.Repo == repoOf(r) && (!p.Closed || r.URL.Query().Get("state") == "all") && (!filtered || p.Head == head) {
			found = append(found, p.view())
		}
	}
	return http.StatusOK, found
}

func (s *Server) create(r *http.Request) (int, any) {
	p := &Pull{Repo: repoOf(r), Number: len(s.pulls) + 1}
	_ = json.NewDecoder(r.Body).Decode(p)
	ahead, err := s.git(p.Repo, "", "rev-list", "--count", "refs/heads/"+p.Base+"..refs/heads/"+p.Head)
	switch {
	case p.Title == "":
		return invalid(object{"field": "title", "code": "missing_field"})
	case err != nil:
		return invalid(object{"field": "base", "code": "invalid"})
	case p.Draft && s.noDrafts:
		return problem(http.StatusUnprocessableEntity, "Draft pull requests are not supported in this repository.")
	case ahead == "0":
		return invalid(object{"code": "custom", "message": "No commits between " + p.Base + " and " + p.Head})
	case slices.ContainsFunc(s.pulls, func(o *Pull) bool { return !o.Closed && o.Repo == p.Repo && o.Head == p.Head && o.Base == p.Base }):
		return invalid(object{"code": "custom", "message": "A pull request already exists for " + r.PathValue("owner") + ":" + p.Head + "."})
	}
	p.URL = fmt.Sprintf("%s/%s/pull/%d", s.URL, p.Repo, p.Number)
	if s.pulls = append(s.pulls, p); s.lostReplies > 0 {
		s.lostReplies--
		s.hiddenLists++
		return problem(http.StatusBadGateway, "Server Error")
	}
	return http.StatusCreated, p.view()
}

func (s *Server) update(r *http.Request) (int, any) {
	n, _ := strconv.Atoi(r.PathValue("number"))
	if n < 1 || n > len(s.pulls) || s.pulls[n-1].Repo != repoOf(r) {
		return problem(http.StatusNotFound, "Not Found")
	}
	_ = json.NewDecoder(r.Body).Decode(s.pulls[n-1])
	return http.StatusOK, s.pulls[n-1].view()
}
