package gateway

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sark/sark/box/github"
	"github.com/sark/sark/domain"
)

// GitPath stands for GitHub's address. After it come a repository, and one of git's routes or PullRoute.
const (
	GitPath   = "/git/"
	PullRoute = "pull-request"
)

const (
	fetchService = "git-upload-pack"
	pushService  = "git-receive-pack"
	// maxPushBytes is GitHub's own limit.
	maxPushBytes     = 2 << 30
	maxReportBytes   = 4 << 20
	maxProposalBytes = 512 << 10
)

// Git is a box's way to its profile's repositories.
type Git struct {
	GitHub       *github.Client
	Repositories []domain.Repository
	// Author returns whom the box's run is for. With no Branch, it may only fetch.
	Author func() domain.Author
}

var gitRoute = regexp.MustCompile(`^` + GitPath + `([\w-]+/[\w.-]+?)(?:\.git)?/(info/refs|` + fetchService + `|` + pushService + `|` + PullRoute + `)$`)

type gitProxy struct {
	*Git
	hosts  Hosts
	box    Box
	logger *slog.Logger
	// proposing is held so that two commands at once make one pull request.
	proposing sync.Mutex
}

// ServeHTTP refuses in plain text, which git shows for a GET. Of a failed POST it shows only the status, so
// those are refused in git's own protocol.
func (g *gitProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m := gitRoute.FindStringSubmatch(r.URL.Path)
	if m == nil {
		http.Error(w, "sark passes on git's fetches and pushes only.", http.StatusNotFound)
		return
	}
	name, route := m[1], m[2]
	i := slices.IndexFunc(g.Repositories, func(repo domain.Repository) bool { return strings.EqualFold(repo.String(), name) })
	if i < 0 {
		g.elsewhere(w, r, name)
		return
	}
	turn := g.box.Turn(r.Context())
	if turn == nil {
		http.Error(w, "sark passes on git's requests only during a turn.", http.StatusForbidden)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(turn, cancel)()
	r = r.WithContext(ctx)

	service := r.URL.Query().Get("service")
	if route != fetchService && service != fetchService && g.Author().Branch == "" {
		http.Error(w, "A set-up script may only fetch.", http.StatusForbidden)
		return
	}
	request := github.GitRequest{Repository: g.Repositories[i], Method: r.Method, Path: route, Header: http.Header{}, Body: r.Body}
	copyHeaders(request.Header, r.Header, "User-Agent", "Accept", "Content-Type")
	var err error
	switch r.Method + " " + route + " " + service {
	case "GET info/refs " + fetchService, "GET info/refs " + pushService:
		request.Path, request.Body, request.Writes = route+"?service="+service, http.NoBody, service == pushService
		err = g.relay(w, r, request)
	case "POST " + fetchService + " ":
		if err := g.relay(w, r, request); err != nil {
			w.Header().Set("Content-Type", "application/x-"+fetchService+"-result")
			_, _ = io.WriteString(w, packet("ERR "+g.explain(err, request.Repository).Message))
		}
	case "POST " + pushService + " ":
		err = g.push(w, r, request)
	case "POST " + PullRoute + " ":
		err = g.propose(w, r, request.Repository)
	default:
		http.NotFound(w, r)
	}
	if err != nil {
		e := g.explain(err, request.Repository)
		status := http.StatusForbidden // Never 401, at which git would ask for a password.
		if e.Passing() {
			status = http.StatusBadGateway
		}
		http.Error(w, e.Message, status)
	}
}

func (g *gitProxy) explain(err error, repo domain.Repository) *domain.Error {
	g.logger.Info("a sandbox's git request failed", "repository", repo.String(), "error", err)
	return domain.Classify(err)
}

// elsewhere sends a fetch back to GitHub's own address, by the proxy and with no credential, if the profile
// lets it go there. That serves public dependencies.
func (g *gitProxy) elsewhere(w http.ResponseWriter, r *http.Request, name string) {
	if site := g.GitHub.URL; r.Method == http.MethodGet && r.URL.Query().Get("service") == fetchService {
		if g.hosts.reach(site.Hostname(), cmp.Or(site.Port(), "443")) != nowhere {
			http.Redirect(w, r, site.String()+"/"+name+".git/info/refs?service="+fetchService, http.StatusFound) //nolint:gosec // The host is the operator's.
			return
		}
		g.box.Record(domain.Receipt{RefusedHosts: []string{site.Host}})
	}
	http.Error(w, name+" is not one of this thread's repositories.", http.StatusForbidden)
}

func copyHeaders(to, from http.Header, names ...string) {
	for _, name := range names {
		if value := from.Get(name); value != "" {
			to.Set(name, value)
		}
	}
}

// relay serves the requests that change nothing.
func (g *gitProxy) relay(w http.ResponseWriter, r *http.Request, request github.GitRequest) error {
	copyHeaders(request.Header, r.Header, "Git-Protocol", "Content-Encoding")
	reply, err := g.GitHub.Git(r.Context(), request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	copyHeaders(w.Header(), reply.Header, "Content-Type")
	if _, err := io.Copy(w, reply.Body); err != nil {
		panic(http.ErrAbortHandler) // git must not take part of a reply for the whole.
	}
	return nil
}

// push sends on the very bytes that it has checked, and so unpacks a body that came gzipped.
func (g *gitProxy) push(w http.ResponseWriter, r *http.Request, request github.GitRequest) (err error) {
	unreadable := domain.Errorf(domain.Invalid, "sark could not read the push, and passes on no signed ones.")
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") != "" {
		if body, err = gzip.NewReader(body); err != nil {
			return unreadable.Because(err)
		}
	}
	body = io.LimitReader(body, maxPushBytes)
	p, err := readPush(body)
	if err != nil {
		return unreadable.Because(err)
	}
	var report []byte
	reason := p.objection(g.Author())
	if reason != "" {
		g.logger.Info("refused a sandbox's push", "repository", request.Repository.String(), "reason", reason)
	} else if report, err = g.passOn(r.Context(), request, p, body); err != nil {
		reason = g.explain(err, request.Repository).Message
	}
	if reason != "" {
		_, _ = io.CopyN(io.Discard, r.Body, maxPushBytes) // git reads no answer until it has sent its pack.
		report = []byte(p.rejection(reason))
	}
	w.Header().Set("Content-Type", "application/x-"+pushService+"-result")
	_, _ = w.Write(report)
	return nil
}

// passOn sends a push that has been checked, and returns GitHub's report.
func (g *gitProxy) passOn(ctx context.Context, request github.GitRequest, p push, pack io.Reader) ([]byte, error) {
	if len(p.updates) == 0 {
		pack = http.NoBody // This is git's probe, and nothing follows it.
	}
	request.Body, request.Writes = io.MultiReader(bytes.NewReader(p.header), pack), true
	reply, err := g.GitHub.Git(ctx, request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	report, err := io.ReadAll(io.LimitReader(reply.Body, maxReportBytes))
	if err != nil {
		return nil, domain.Errorf(domain.Unsure, "GitHub's answer was cut short. Push again.").Because(err)
	}
	g.box.Record(domain.Receipt{Branch: p.pushed(report)})
	return report, nil
}

func (g *gitProxy) propose(w http.ResponseWriter, r *http.Request, repo domain.Repository) error {
	var p github.Proposal
	if err := json.NewDecoder(io.LimitReader(r.Body, maxProposalBytes)).Decode(&p); err != nil {
		return domain.Errorf(domain.Invalid, "The pull request is too long, or is not JSON.").Because(err)
	}
	author := g.Author()
	if !author.Owns(p.Branch) {
		return domain.Errorf(domain.Invalid, "This thread may propose only the branches %[1]s and %[1]s-*.", author.Branch)
	}
	g.proposing.Lock()
	defer g.proposing.Unlock()
	pull, err := g.GitHub.Propose(r.Context(), repo, p, author)
	if err != nil {
		return err
	}
	g.box.Record(domain.Receipt{Branch: p.Branch, PullRequest: pull.URL})
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, pull.URL+"\n")
	return nil
}
