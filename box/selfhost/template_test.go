package selfhost_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/github"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/githubtest"
)

const shop = "acme/shop"

// A shopLab's default profile holds one repository, and is set up by that repository's own setup.sh.
type shopLab struct {
	*lab
	hub     *githubtest.Server
	profile domain.Profile
}

func newShopLab(t testing.TB, refresh time.Duration, files map[string]string) *shopLab {
	l := &shopLab{hub: githubtest.New(t), profile: domain.Profile{
		Name: domain.DefaultProfile, Agent: agent.Shell, Egress: []string{}, Refresh: refresh,
		Repositories: []domain.Repository{{Owner: "acme", Name: "shop"}}, Setup: "sh -e shop/setup.sh",
	}}
	l.hub.Commit(shop, files)
	client, err := github.New(github.Config{URL: l.hub.URL, Token: githubtest.Token})
	require.NoError(t, err)
	l.lab = newLab(t, func(c *selfhost.Config) {
		c.GitHub, c.Profiles.ByName = client, map[string]domain.Profile{l.profile.Name: l.profile}
	})
	return l
}

func setup(script string) map[string]string { return map[string]string{"setup.sh": script} }

// reconfigure restarts with the profile as it now is.
func (l *shopLab) reconfigure() {
	l.config.Profiles.ByName = map[string]domain.Profile{l.profile.Name: l.profile}
	l.restart()
}

// create waits out a first build, as the jobs do.
func (l *shopLab) create() (id string, err error) {
	l.until(func() bool {
		id, err = l.Create(l.ctx, box.Spec{Key: rand.Text()})
		return domain.CodeOf(err) != domain.Unavailable
	})
	return id, err
}

// firstTurn returns what a command prints in a new thread.
func (l *shopLab) firstTurn(command string) string {
	l.t.Helper()
	id, err := l.create()
	require.NoError(l.t, err)
	require.NoError(l.t, l.Register(l.ctx, id, "token"))
	prompt := boxtest.NewPrompt(command)
	prompt.Author.Branch = "sark/" + id
	progress := l.await(id, l.send(id, prompt))
	require.Equal(l.t, box.Finished, progress.Status, "%s\n%s", progress.Error, progress.Answer)
	require.NoError(l.t, l.Archive(l.ctx, id))
	return strings.Trim(progress.Answer, "`\n")
}

func (l *shopLab) finding() domain.Finding {
	return selfhost.CheckTemplate(l.config.DataDir, l.hub.URL, l.profile)
}

func (l *shopLab) versions() []string {
	found, _ := filepath.Glob(filepath.Join(l.config.DataDir, "templates/*/*/disk"))
	return found
}

func TestANewBoxHasCurrentCodeAndWhatSetUpInstalled(t *testing.T) {
	t.Parallel()
	l := newShopLab(t, time.Hour, map[string]string{
		"setup.sh": "echo $$ >installed; echo home >~/cache; echo new >shop/lock; echo x >shop/ignored",
		"lock":     "old\n", "price": "1\n", ".gitignore": "ignored",
	})
	require.Equal(t, "1\nhome\nold\nx", l.firstTurn("cd shop; cat price ~/cache lock ignored; git status --short; echo litter >../litter"))
	built := l.versions()

	l.hub.Commit(shop, map[string]string{"price": "2\n"})
	l.restart()
	require.Equal(t, "2\ninstalled\nshop", l.firstTurn("cat shop/price; git -C shop status --short; ls"))
	require.Equal(t, built, l.versions(), "neither a commit nor a restart needs a build")

	var burst sync.WaitGroup
	for range 4 {
		burst.Go(func() { require.Equal(t, "2", l.firstTurn("cat shop/price")) })
	}
	burst.Wait()
}

func TestATemplateIsRefreshedAndTheLastGoodOneKept(t *testing.T) {
	t.Parallel()
	l := newShopLab(t, 200*time.Millisecond, setup("echo one >installed"))
	require.Equal(t, "one", l.firstTurn("cat installed"))

	l.hub.Commit(shop, setup("echo half >installed; curl -fsS http://packages.example.com || { seq 1000; echo no luck; exit 1; }"))
	l.until(func() bool { return !l.finding().OK })
	require.Regexp(t, `(?s)threads get the one built at .*egress does not allow packages.example.com.*no luck`, l.finding().Detail)
	require.Less(t, len(l.finding().Detail), 1000)
	require.Equal(t, "one", l.firstTurn("cat installed"))
	l.restart()
	require.Equal(t, "one", l.firstTurn("cat installed"))

	l.hub.Commit(shop, setup("echo two >installed"))
	l.until(func() bool { return l.finding().OK })
	l.until(func() bool { return l.firstTurn("cat installed") == "two" })

	l.profile.Refresh = time.Hour
	l.reconfigure()
	l.until(func() bool { return len(l.versions()) == 1 })
	l.profile.Repositories, l.profile.Setup = nil, ""
	l.reconfigure()
	l.until(func() bool { return len(l.versions()) == 0 })
}

func TestAChangedProfileIsBuiltAgain(t *testing.T) {
	t.Parallel()
	l := newShopLab(t, time.Hour, setup("echo one >installed"))
	require.Equal(t, "one", l.firstTurn("cat installed"))
	l.profile.Setup = "echo two >installed"
	l.reconfigure()
	require.Equal(t, "two", l.firstTurn("cat installed"))

	l.profile.Setup = "false; echo three >installed"
	l.reconfigure()
	require.Equal(t, "two", l.firstTurn("cat installed"))

	// A template that holds a repository which the profile has lost is never a fallback.
	l.profile.Repositories = nil
	l.reconfigure()
	_, err := l.create()
	require.Equal(t, domain.Permanent, domain.CodeOf(err))
	require.ErrorContains(t, err, "sark doctor")
	require.Empty(t, l.versions())
}

func TestSetUpMayNotPush(t *testing.T) {
	t.Parallel()
	l := newShopLab(t, time.Hour, setup("cd shop; git commit -q --allow-empty -m x; git push origin HEAD:sark/x"))
	_, err := l.create()
	require.Error(t, err)
	require.Contains(t, l.finding().Detail, "A set-up script may only fetch.")
	require.Zero(t, l.hub.Requests("receive-pack"))
}

func TestNoTemplateIsBuiltOnAFullDisk(t *testing.T) {
	t.Parallel()
	l := newShopLab(t, time.Hour, setup("true"))
	l.firstTurn("true")
	built := l.versions()
	l.config.MinFreeBytes, l.profile.Refresh = math.MaxInt64, time.Second
	l.reconfigure()
	l.until(func() bool { return !l.finding().OK })
	require.Contains(t, l.finding().Detail, "MIN_FREE_DISK_MB")
	require.Equal(t, built, l.versions())
	_, err := l.create()
	require.ErrorContains(t, err, "disk is nearly full")
}

func TestABuildThatIsCutOffStartsAgain(t *testing.T) {
	t.Parallel()
	l := newShopLab(t, time.Hour, setup("touch started; sleep 600"))
	started := func() bool {
		found, _ := filepath.Glob(filepath.Join(l.config.DataDir, "scratch/*/disk/work/started"))
		return len(found) > 0
	}
	l.until(started)
	_, err := l.Create(l.ctx, box.Spec{Key: "early"})
	require.Equal(t, domain.Unavailable, domain.CodeOf(err))
	l.hub.Commit(shop, setup("echo done >installed"))
	l.restart()
	require.False(t, started())
	require.Equal(t, "done", l.firstTurn("cat installed"))
}

// BenchmarkLargeRepository times a new thread's first turn, with one commit to fetch. A burst leaves no time
// for the next copy of the template to be made ahead.
func BenchmarkLargeRepository(b *testing.B) {
	files := setup("true")
	for i := range 20_000 {
		files[fmt.Sprintf("%d/%d/%d", i/1000, i/20, i)] = strings.Repeat(fmt.Sprintf("line of file %06d\n", i), 250)
	}
	l := newShopLab(b, time.Hour, files)
	l.firstTurn("true")
	turn := l.turner()
	for _, pace := range []string{"Apart", "Burst"} {
		b.Run(pace, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				l.hub.Commit(shop, map[string]string{"0/0/0": rand.Text()})
				if pace == "Apart" {
					l.until(l.TemplateIsStocked)
				}
				b.StartTimer()
				id := l.newBox()
				turn(id)
				b.StopTimer()
				newest, err := os.ReadFile(l.hostPath(id, "/work/shop/0/0/0"))
				require.NoError(b, err)
				require.Equal(b, l.hub.Git(shop, "show", "main:0/0/0"), string(newest))
				b.StartTimer()
			}
		})
	}
}
