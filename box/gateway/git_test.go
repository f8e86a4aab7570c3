package gateway_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/box/github"
	"github.com/sark/sark/domain"
)

const (
	ownRef  = "refs/heads/sark/mine"
	pushURI = "/git/acme/shop.git/git-receive-pack"
	listURI = "/git/acme/shop/info/refs?service=git-upload-pack"
)

// A passed is a request that reached GitHub.
type passed struct{ line, encoding, body string }

// A gitLab is one sandbox's gateway, in front of a GitHub that takes anything.
type gitLab struct {
	config gateway.Config
	passed chan passed
}

func newGitLab(tb testing.TB) *gitLab {
	l := &gitLab{passed: make(chan passed, 16)}
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		l.passed <- passed{r.Method + " " + r.RequestURI, r.Header.Get("Content-Encoding"), string(body)}
		_, _ = io.WriteString(w, map[bool]string{true: "[]", false: "{}"}[strings.Contains(r.RequestURI, "/pulls?")])
	}))
	tb.Cleanup(hub.Close)
	client, err := github.New(github.Config{URL: hub.URL, Token: "dummy"})
	require.NoError(tb, err)
	l.config = gateway.Config{Egress: gateway.Hosts{}, Logger: slog.New(slog.DiscardHandler), Git: &gateway.Git{
		GitHub: client, Repositories: []domain.Repository{{Owner: "acme", Name: "shop"}},
		Author: func() domain.Author { return domain.Author{Branch: "sark/mine"} },
	}}
	return l
}

func (l *gitLab) send(turn context.Context, method, uri, body string, zipped bool) (reply *httptest.ResponseRecorder, all []passed) {
	content, reply := bytes.NewBufferString(body), httptest.NewRecorder()
	request, err := http.NewRequestWithContext(context.Background(), method, uri, content)
	if err != nil || request.URL.IsAbs() || !strings.HasPrefix(request.URL.Path, gateway.GitPath) || method == http.MethodConnect {
		return reply, nil
	}
	if zipped {
		content.Reset()
		zipper := gzip.NewWriter(content)
		_, _ = io.WriteString(zipper, body)
		_ = zipper.Close()
		request.Header.Set("Content-Encoding", "gzip")
	}
	gateway.New(l.config, fixedBox{turn, &notes{}}).ServeHTTP(reply, request)
	for len(l.passed) > 0 {
		all = append(all, <-l.passed)
	}
	return reply, all
}

func packets(lines ...string) (body string) {
	for _, line := range lines {
		body += fmt.Sprintf("%04x%s", len(line)+4, line)
	}
	return body + "0000"
}

func set(ref string) string {
	return strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " " + ref
}

var gitRequests = []struct {
	method, uri, body string
	passes            bool
}{
	{"GET", listURI, "", true},
	{"GET", listURI + "&service=git-receive-pack&x=1", "", true},
	{"POST", "/git/ACME/Shop.git/git-upload-pack", packets("command=ls-refs\n"), true},
	{"POST", pushURI, "0000", true},
	{"POST", pushURI, "0000" + packets(set("refs/heads/main")), true},
	{"POST", pushURI, packets("shallow "+strings.Repeat("b", 40), set(ownRef)+"\x00 side-band-64k", set(ownRef+"-v1.2\n")) + "PACK", true},
	{"POST", "/git/acme/shop/pull-request", `{"branch":"sark/mine","title":"x"}`, true},

	{"POST", "/git/acme/shop/pull-request", `{"branch":"main","title":"x"}`, false},
	{"POST", "/git/acme/shop/pull-request", `{"branch":"other:sark/mine","title":"x"}`, false},
	{"GET", "/git/acme/payroll/info/refs?service=git-upload-pack", "", false},
	{"GET", "/git/acme/shop/../payroll/info/refs?service=git-upload-pack", "", false},
	{"GET", "/git/acme/shop%2f..%2fpayroll/info/refs?service=git-upload-pack", "", false},
	{"GET", "/git/acme/shop.wiki.git/info/refs?service=git-upload-pack", "", false},
	{"GET", "/git/acme/shop/info/refs", "", false},
	{"POST", "/git/acme/shop.git/info/lfs/objects/batch", "{}", false},
	{"POST", pushURI + "?service=git-upload-pack", packets(set("refs/heads/main")), false},
	{"PUT", pushURI, packets(set(ownRef)), false},
	{"POST", pushURI, packets(set(ownRef), set("refs/heads/main")), false},
	{"POST", pushURI, packets(set(ownRef + "x")), false},
	{"POST", pushURI, packets(set(ownRef + "-/../../main")), false},
	{"POST", pushURI, packets(set(ownRef) + "\n" + set("refs/heads/main")), false},
	{"POST", pushURI, packets(set("refs/heads/main\x00" + ownRef)), false},
	{"POST", pushURI, packets("push-cert\x00", "\n", set("refs/heads/main\n"), "push-cert-end\n"), false},
	{"POST", pushURI, packets(set(ownRef)+"\x00push-options") + packets("skip-checks"), false},
	{"POST", pushURI, "0004" + packets(set("refs/heads/main")), false},
	{"POST", pushURI, packets(set(ownRef))[:60], false},
}

func TestWhichGitRequestsPass(t *testing.T) {
	t.Parallel()
	l := newGitLab(t)
	for _, r := range gitRequests {
		for _, zipped := range []bool{false, r.uri == pushURI} {
			_, all := l.send(t.Context(), r.method, r.uri, r.body, zipped)
			require.Equal(t, r.passes, len(all) > 0, "%+v", r)
		}
		_, all := l.send(nil, r.method, r.uri, r.body, false) //nolint:staticcheck // There is no turn.
		require.Empty(t, all, "between turns: %+v", r)
	}
}

func TestAFetchOfAnotherRepositoryGoesWithoutTheToken(t *testing.T) {
	t.Parallel()
	l := newGitLab(t)
	l.config.Egress = gateway.Hosts{"*"}
	reply, all := l.send(t.Context(), "GET", "/git/open/source/info/refs?service=git-upload-pack", "", false)
	require.Empty(t, all)
	require.Equal(t, l.config.Git.GitHub.URL.String()+"/open/source.git/info/refs?service=git-upload-pack", reply.Header().Get("Location"))
	reply, _ = l.send(t.Context(), "GET", "/git/open/source/info/refs?service=git-receive-pack", "", false)
	require.Equal(t, http.StatusForbidden, reply.Code)
}

// Whatever a sandbox sends, GitHub hears only of its repository, and of changes to its own branches.
func FuzzGitRequest(f *testing.F) {
	for i, r := range gitRequests {
		f.Add(r.method, r.uri, r.body, r.uri == pushURI && i%2 == 1)
	}
	l := newGitLab(f)
	f.Fuzz(func(t *testing.T, method, uri, body string, zipped bool) {
		reply, all := l.send(t.Context(), method, uri, body, zipped)
		require.NotEqual(t, http.StatusUnauthorized, reply.Code)
		for _, p := range all {
			require.Regexp(t, `^(GET /acme/shop\.git/info/refs\?service=git-(upload|receive)-pack|POST /acme/shop\.git/git-(upload|receive)-pack|`+
				`GET /api/v3/repos/acme/shop(/pulls\?head=acme%3Asark%2Fmine(-[\w.-]+)?&state=all)?|POST /api/v3/repos/acme/shop/pulls)$`, p.line)
			if p.line != "POST /acme/shop.git/git-receive-pack" {
				continue
			}
			require.Empty(t, p.encoding)
			// This reads as git does: a command is what precedes a NUL, in each packet before the first flush.
			for rest := p.body; !strings.HasPrefix(rest, "0000"); {
				size, err := strconv.ParseUint(rest[:4], 16, 16)
				require.NoError(t, err)
				command, _, _ := strings.Cut(strings.TrimSuffix(rest[4:size], "\n"), "\x00")
				require.Regexp(t, `^(shallow \w+|\w+ \w+ `+ownRef+`(-[\w.-]+)?)$`, command)
				rest = rest[size:]
			}
		}
	})
}
