package e2e

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/slacktest"
)

const colours = `
[channels]
C0BOTH = ["red", "blue"]
C0BLUE = ["blue"]
api = ["blue", "red"]
"*" = ["red"]

[profiles.red]
setup = "echo I am red >colour"

[profiles.blue]
setup = "echo I am blue >colour"
`

func TestAChannelOrAMessageChoosesTheProfile(t *testing.T) {
	t.Parallel()
	w := inSlack(t, withProfiles(t, colours))
	for _, c := range []struct{ channel, text, want string }{
		{"C0BOTH", "cat colour", "I am red"},
		{"C0BOTH", "profile:Blue cat colour", "I am blue"},
		{"C0BLUE", "cat colour", "I am blue"},
		{"C0OTHER", "cat colour", "I am red"},
	} {
		thread := w.slack.Thread(c.channel)
		thread.Ask(ann, c.text)
		require.Contains(t, w.shown(thread, "I am ").Shown(), c.want, c)
	}

	thread := w.slack.Thread("C0BLUE")
	thread.Ask(ann, "profile:red touch ran")
	w.shown(thread, "That message was not run. That profile cannot be used here. Choose from: blue.")
	thread.Ask(ann, "ls; cat colour")
	require.NotContains(t, w.shown(thread, "I am blue").Shown(), "ran")
	thread.Ask(ann, "profile:red touch ran")
	w.shown(thread, "and keeps it")
	require.Len(t, thread.Showing("cannot be used here"), 1)
	require.EqualValues(t, 1, w.Thread(thread.ID()).Turn.Number)
}

func TestAForkMovesOnlyToAChannelThatAllowsItsProfile(t *testing.T) {
	t.Parallel()
	w := inSlack(t, withProfiles(t, colours))
	w.Ask("a", "true")
	elsewhere, allowed := w.slack.Thread("C0OTHER"), w.slack.Thread("C0BLUE")
	root := elsewhere.Send(slacktest.Message{User: ann, Text: "Hello."})
	allowed.Send(slacktest.Message{User: ann, Text: "Hello."})
	for _, id := range []string{"b", elsewhere.ID(), allowed.ID()} {
		status, reply := w.Do(http.MethodPost, "/api/threads/a/fork", `{"threadId":"`+id+`"}`)
		require.Less(t, status, 300, reply)
	}
	status, reply := w.Do(http.MethodPost, "/api/threads/b/prompt", `{"text":"cat colour","slack":{"channel":"C0OTHER","threadTs":"`+root.TS+`"}}`)
	require.Equal(t, http.StatusConflict, status, reply)
	require.Contains(t, reply, "that channel does not allow")

	elsewhere.Ask(ann, "cat colour")
	w.Await("a private notice", func() bool { return len(w.slack.Ephemerals("C0OTHER", ann)) > 0 })
	require.Contains(t, w.slack.Ephemerals("C0OTHER", ann)[0].Shown(), "that channel does not allow")
	require.Empty(t, elsewhere.Showing("I am blue"))
	allowed.Ask(ann, "cat colour")
	w.shown(allowed, "I am blue")
}

func TestAnAPICallChoosesTheProfile(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, withProfiles(t, colours))
	require.Contains(t, s.Ask("a", "cat colour"), "I am blue")
	s.Ended("b", s.Post("b", client.Prompt{Text: "true", Profile: "red"}).Turn)
	require.Contains(t, s.Ask("b", "cat colour"), "I am red")

	status, reply := s.Do(http.MethodPost, "/api/threads/b/prompt", `{"text":"true","profile":"blue"}`)
	require.Equal(t, http.StatusConflict, status, reply)
	status, reply = s.Do(http.MethodPost, "/api/threads/c/prompt", `{"text":"true","profile":"default"}`)
	require.Equal(t, http.StatusBadRequest, status, reply)
	require.Contains(t, reply, "Choose from: blue, red.")
	require.False(t, s.Thread("c").Exists)

	// No other profile stands in for one that was removed.
	s.Stop()
	maps.Copy(s.Settings, withProfiles(t, "[profiles.blue]\nsetup = 'echo I am blue >colour'"))
	s.Start()
	require.Contains(t, s.Ended("b", s.Say("b", "true").Turn).Error, `the profile "red", which no longer exists`)
	require.Contains(t, s.Ask("a", "cat colour"), "I am blue")
}

func TestAProfileNamesItsTemplateOnBoat(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("template", "echo go >stack; echo made")
	s.Do(http.MethodPost, "/api/threads/template/archive", "")
	id := s.Archived("template").BoxId
	s.boat.SaveSnapshot("my-stack", s.box("template"))

	for _, name := range []string{id, "my-stack"} {
		maps.Copy(s.Settings, withProfiles(t, "[channels]\napi = ['go', 'default']\n[profiles.go]\nmodel = 'claude-sonnet-5'\ntemplate = '"+name+"'"))
		s.Restart()
		require.Equal(t, "go", s.Ask(name, "cat stack"))
		require.Equal(t, "claude-sonnet-5", s.box(name).Runs()[0].Model)
	}
	s.Ended("plain", s.Post("plain", client.Prompt{Text: "echo hello", Profile: "default"}).Turn)
	require.Nil(t, s.box("plain").Source)
}

// Every name resolves to one made-up public address, and every connection ends at the test's own server.
func TestASandboxWithRepositoriesReachesOnlyItsHosts(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "from "+r.Host) }))
	t.Cleanup(site.Close)
	w := newGitWorld(t, shopProfile+"egress = ['packages.example.com']\nsetup = 'curl -fsS http://packages.example.com >installed'", func(o *app.Options) {
		o.Network = gateway.Network{
			Resolve: func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("11.22.33.44")}, nil
			},
			Dial: func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", site.Listener.Addr().String())
			},
		}
	})
	require.Equal(t, "from packages.example.com", w.sh("a", "cat ../installed"))
	require.Contains(t, w.sh("a", "curl -sS http://packages.example.com http://paste.example.com"), "does not list that host")
	receipt := w.lastReceipt("a")
	require.Equal(t, []string{"packages.example.com"}, receipt.Hosts)
	require.Equal(t, []string{"paste.example.com"}, receipt.RefusedHosts)

	// Its disk still holds the code when the profile no longer has the repositories.
	w.reconfigure("[channels]\napi = ['shop']\n[profiles.shop]")
	require.Contains(t, w.sh("a", "curl -sS http://paste.example.com"), "does not list that host")
	require.Contains(t, w.Ask("b", "curl -sS http://paste.example.com"), "from paste.example.com")
}

func TestDoctorExaminesProfiles(t *testing.T) {
	w := newGitWorld(t, shopProfile+"[profiles.typo]\nrepositories = ['acme/shpo']\n")
	w.sh("a", "true")
	examine := func() map[string]string {
		cfg, err := config.Parse(w.Settings)
		require.NoError(t, err)
		said := map[string]string{}
		for _, f := range app.CheckBackend(t.Context(), cfg) {
			said[f.Subject] = map[bool]string{true: "ok: ", false: "bad: "}[f.OK] + f.Detail + " " + f.Remedy
		}
		return said
	}
	w.Await("the build to fail", func() bool {
		_, err := os.Stat(filepath.Join(w.Settings["SARK_DATA_DIR"], "templates/typo/status.json"))
		return err == nil
	})
	said := examine()
	require.Contains(t, said["template of shop"], "ok: built at ")
	require.Contains(t, said["repository acme/shop"], "ok: sark may fetch and push")
	require.Contains(t, said["template of typo"], "bad: the build failed, so no thread can start: sark could not fetch acme/shpo")
	require.Regexp(t, "^bad: .*404.* must check the name", said["repository acme/shpo"])
	require.Contains(t, w.sh("a", "ls"), "sum.sh", "doctor leaves the service alone")

	require.NoError(t, os.WriteFile(w.Settings["PROFILES_FILE"], []byte(shopProfile+"egres = []"), 0o600))
	require.Contains(t, examine()["profiles"], "line 5: there is no such key as profiles.shop.egres")
	require.NoError(t, os.WriteFile(w.Settings["PROFILES_FILE"], []byte(shopProfile+"effort = 'high'"), 0o600))
	require.Contains(t, examine()["profiles"], "line 5: this agent and model have no effort setting")
}
