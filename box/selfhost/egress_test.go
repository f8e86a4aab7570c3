package selfhost_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/selfhost"
)

// The resolver and the dialer are the test's, so every connection ends at its own two servers.
func TestEgressServesRealTools(t *testing.T) {
	t.Parallel()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	repos := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), git, "init", "--bare", "--initial-branch=main", repos+"/repo.git").Run())

	site := http.NewServeMux()
	site.Handle("/repo.git/", &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repos, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
	})
	for path, reply := range map[string]struct{ kind, body string }{
		"/hello":                               {"text/plain", "hello from outside"},
		"/npm/fruit":                           {"application/json", `{"name":"fruit","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"name":"fruit","version":"1.2.3"}}}`},
		"/pip/fruit/":                          {"text/html", `<!DOCTYPE html><a href="fruit-1.2.3.tar.gz">fruit-1.2.3.tar.gz</a>`},
		"/go/example.com/fruit/@v/list":        {"text/plain", "v1.2.3\n"},
		"/go/example.com/fruit/@v/v1.2.3.info": {"application/json", `{"Version":"v1.2.3"}`},
		"/go/example.com/fruit/@v/v1.2.3.mod":  {"text/plain", "module example.com/fruit\n"},
	} {
		site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", reply.kind)
			_, _ = fmt.Fprint(w, reply.body)
		})
	}
	plain, secure := httptest.NewServer(site), httptest.NewTLSServer(site)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)

	l := newLab(t, func(c *selfhost.Config) {
		c.Network.Resolve = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("11.22.33.44")}, nil
		}
		c.Network.Dial = func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
			server := map[bool]*httptest.Server{true: secure, false: plain}[addr.Port() == 443]
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		}
	})
	id := l.newBox()
	ca, err := l.WriteFile(l.ctx, id, "ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	require.NoError(t, err)

	require.Equal(t, "hello from outside", l.sh(id, "curl -sS http://example.com/hello"))
	require.Equal(t, "hello from outside", l.sh(id, "curl -sS --cacert "+ca+" https://example.com/hello"))
	require.Contains(t, l.sh(id, "cat /etc/ssl/certs/*.crt | head -1"), "BEGIN CERTIFICATE")
	require.Equal(t, "banana", l.sh(id, `set -e; export GIT_SSL_CAINFO=`+ca+`
		git init -qb main one; cd one; echo banana >fruit; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
		git push -q https://example.com/repo.git main; git clone -q http://example.com/repo.git ../two; cat ../two/fruit`))

	// A sandbox has these only where the host has them under /usr.
	for tool, command := range map[string]string{
		"npm":  "npm view --no-update-notifier --cafile " + ca + " --registry https://example.com/npm/ fruit version",
		"pip3": "pip3 index versions --disable-pip-version-check --cert " + ca + " --index-url https://example.com/pip/ fruit",
		"go":   "SSL_CERT_FILE=" + ca + " GOPROXY=https://example.com/go GOSUMDB=off go list -m example.com/fruit@latest",
	} {
		if l.sh(id, "command -v "+tool+" || echo absent") == "absent" {
			t.Logf("the sandbox has no %s", tool)
			continue
		}
		require.Contains(t, l.sh(id, command), "1.2.3", tool)
	}
}
