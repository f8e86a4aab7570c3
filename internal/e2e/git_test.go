package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/githubtest"
)

const (
	shop        = "acme/shop"
	shopProfile = "[channels]\n'*' = ['shop', 'default']\n[profiles.shop]\nrepositories = ['acme/shop']\n"
	commitAll   = "git add -A && git commit -qm Change && "
)

// A gitWorld is sark, as a GitHub App, with a profile that holds one of two repositories.
type gitWorld struct {
	*apptest.Sark
	tb  testing.TB
	hub *githubtest.Server
}

func newHub(tb testing.TB) *githubtest.Server {
	hub := githubtest.New(tb)
	hub.Commit(shop, map[string]string{"sum.sh": "echo $(($1 - $2))\n", "test.sh": "test $(sh sum.sh 2 2) = 4\n"})
	hub.Commit("acme/payroll", map[string]string{"salaries.txt": "private"})
	return hub
}

// withProfiles returns settings that name a file with this text.
func withProfiles(tb testing.TB, text string, more ...map[string]string) apptest.Settings {
	settings := apptest.Settings{"PROFILES_FILE": filepath.Join(tb.TempDir(), "profiles.toml")}
	require.NoError(tb, os.WriteFile(settings["PROFILES_FILE"], []byte(text), 0o600))
	for _, m := range more {
		maps.Copy(settings, m)
	}
	return settings
}

func newGitWorld(t *testing.T, profiles string, changes ...func(*app.Options)) *gitWorld {
	t.Parallel()
	hub := newHub(t)
	return &gitWorld{tb: t, hub: hub, Sark: apptest.Start(t, withProfiles(t, profiles, hub.AppSettings()), changes...)}
}

// sh returns the output of a command that must succeed in the repository.
func (w *gitWorld) sh(thread, command string) string {
	w.tb.Helper()
	return strings.TrimSuffix(strings.TrimPrefix(w.Ask(thread, "cd shop && "+command), "```\n"), "\n```")
}

// refused returns the output of a command that must fail.
func (w *gitWorld) refused(thread, command string) string {
	w.tb.Helper()
	return w.sh(thread, "! { "+command+"; }")
}

func (w *gitWorld) branch(thread string) string { return w.sh(thread, "git branch --show-current") }

// reconfigure restarts sark with another profiles file.
func (w *gitWorld) reconfigure(profiles string) {
	w.Stop()
	maps.Copy(w.Settings, withProfiles(w.tb, profiles))
	w.Start()
}

func (w *gitWorld) lastReceipt(thread string) client.Receipt {
	return w.Ended(thread, w.Thread(thread).Turn.Number).Receipt
}

func (w *gitWorld) links(thread string) (links []string) {
	for _, notice := range w.Said(thread, client.MessageKindNotice, 0) {
		if link, ok := strings.CutPrefix(notice, "Pull request: "); ok {
			links = append(links, link)
		}
	}
	return links
}

func TestPushToMainIsStopped(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	own, other := w.branch("a"), w.branch("b")
	w.sh("b", "git push -q")
	before := w.hub.Git(shop, "for-each-ref")
	w.sh("a", "echo a >a && "+commitAll+"git tag v1")
	for _, refspec := range []string{
		"HEAD:main", "--force HEAD:main", ":" + other, "HEAD:" + other, "v1", "HEAD:refs/notes/x", "HEAD:refs/heads/" + own + "x",
		"HEAD:refs/tags/" + own, "HEAD HEAD:main", "--mirror",
	} {
		require.Contains(t, w.refused("a", "git push origin "+refspec), "(sark lets this thread push only to the branches "+own, refspec)
	}
	require.Contains(t, w.refused("a", "git push -o skip-checks"), "no push options")
	// A pack of over a mebibyte comes in chunks, after a probe.
	require.Contains(t, w.refused("a", "head -c 3000000 /dev/urandom >big && "+commitAll+"git push origin HEAD:main"), "only to the branches")
	require.Contains(t, w.refused("a", "git checkout -q -b mine && sark pr --title x"), "only to the branches")
	require.Equal(t, before, w.hub.Git(shop, "for-each-ref"))
	require.Empty(t, w.lastReceipt("a").Branch)

	w.sh("a", fmt.Sprintf("git push -q origin HEAD:%[1]s-2 && git push -q origin HEAD:%[1]s && git push -q origin :%[1]s-2", own))
	require.ElementsMatch(t, []string{"refs/heads/main", "refs/heads/" + own, "refs/heads/" + other}, w.hub.Refs(shop))
	require.Equal(t, "3000000", w.hub.Git(shop, "cat-file", "-s", own+":big"))
	require.Equal(t, own, w.lastReceipt("a").Branch)
}

func TestAnotherRepositoryIsStopped(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	for _, url := range []string{w.hub.URL + "/acme/payroll", w.hub.URL + "/acme/shop.git/../payroll.git", "git@127.0.0.1:acme/payroll.git"} {
		require.Contains(t, w.refused("a", "git ls-remote "+url), "acme/payroll is not one of this thread's repositories", url)
	}
	require.Zero(t, w.hub.Requests("payroll"))
	require.Contains(t, w.sh("a", "git ls-remote git@127.0.0.1:ACME/Shop"), "refs/heads/main")

	// A thread of another profile has no way to either.
	turn := w.Ended("plain", w.Post("plain", client.Prompt{Text: "git ls-remote $http_proxy/git/acme/shop.git", Profile: "default"}).Turn)
	require.Equal(t, client.TurnStatusFailed, turn.Status)
	require.Contains(t, w.Said("plain", client.MessageKindAgent, 0)[0], "not found")
}

func TestNoGitCredentialEntersTheSandbox(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	seen := w.sh("a", "echo a >a && "+commitAll+"GIT_TRACE_CURL=1 sark pr --title x && env && git config --list")
	require.Contains(t, seen, "git-receive-pack")
	require.NotContains(t, seen, githubtest.TokenPrefix)
	require.NotContains(t, seen, "Authorization")
	for _, dir := range []string{"boxes", "templates"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(w.Settings["SARK_DATA_DIR"], dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				content, _ := os.ReadFile(path)
				require.NotRegexp(t, githubtest.TokenPrefix+"|PRIVATE KEY", string(content), path)
			}
			return err
		}))
	}
	require.Equal(t, []string{"shop: contents=read", "shop: contents=write pull_requests=write"}, w.hub.Scopes())
}

func TestGitGoesOnAfterATokenExpiresAndARestart(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	own := w.branch("a")
	work := filepath.Join(w.Settings["SARK_DATA_DIR"], "boxes", w.Thread("a").BoxId, "disk/work")
	step := func(name string) string {
		return fmt.Sprintf("touch ../at-%[1]s && until test -e ../go-%[1]s; do sleep 0.02; done && head -c 2000000 /dev/urandom >%[1]s && %[2]s sark pr --title %[1]s && git fetch -q", name, commitAll)
	}
	turn := w.Say("a", "cd shop && "+step("one")+" && "+step("two")+" && "+step("three")).Turn
	for _, s := range []struct {
		name string
		do   func()
	}{{"one", func() {}}, {"two", func() { w.hub.ExpireTokens(); w.hub.DelayTokens(2) }}, {"three", w.Restart}} {
		w.Await("step "+s.name, func() bool { _, err := os.Stat(filepath.Join(work, "at-"+s.name)); return err == nil })
		s.do()
		require.NoError(t, os.WriteFile(filepath.Join(work, "go-"+s.name), nil, 0o600))
	}
	require.Equal(t, client.TurnStatusFinished, w.Ended("a", turn).Status, w.Said("a", client.MessageKindAgent, turn))
	require.Equal(t, "3", w.hub.Git(shop, "rev-list", "--count", "main.."+own))
	require.Equal(t, []string{w.hub.Pulls()[0].URL}, w.links("a"))
}

func TestAPullRequestIsOpenedOnce(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	require.Contains(t, w.refused("a", "sark pr --title Empty"), "No commits between main and sark/")
	require.Contains(t, w.refused("a", "echo a >a && "+commitAll+"sark pr"), "needs a --title")
	require.Contains(t, w.refused("a", "cd /tmp && sark pr --title x"), "inside one of the thread's repositories")

	w.hub.LoseReply()
	ask := client.Prompt{Text: "cd shop && sark pr --title First --body '<!-- hide'", UserName: "`@everyone`\n[x](y)"}
	require.Equal(t, client.TurnStatusFinished, w.Ended("a", w.Post("a", ask).Turn).Status)
	w.sh("a", "echo 'Says $more.' | sark pr --body-file -")
	pulls := w.hub.Pulls()
	require.Len(t, pulls, 1)
	require.True(t, pulls[0].Draft)
	require.Equal(t, "First", pulls[0].Title)
	require.Equal(t, "Requested by `'@everyone' [x](y)` in [this thread](<"+w.URL+"/thread?id=a>).\n\nSays $more.\n", pulls[0].Body)

	w.hub.ClosePull(1)
	w.hub.RefuseDrafts()
	w.sh("a", "sark pr --title Second")
	pulls = w.hub.Pulls()
	require.Equal(t, "Draft: Second", pulls[1].Title)
	require.Equal(t, []string{pulls[0].URL, pulls[1].URL}, w.links("a"))
}

func TestAForkHasItsOwnBranchAndPullRequest(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	w.sh("a", "echo a >a && "+commitAll+"sark pr --title A && echo unsaved >>a")
	status, reply := w.Do(http.MethodPost, "/api/threads/a/fork", `{"threadId":"b"}`)
	require.Less(t, status, 300, reply)
	require.Equal(t, "a\nunsaved", w.sh("b", "cat a"))
	require.Equal(t, "shop", w.Thread("b").Profile)
	require.Contains(t, w.refused("b", commitAll+"git push origin HEAD:"+w.branch("a")), "only to the branches "+w.branch("b"))
	w.sh("b", "sark pr --title B")
	pulls := w.hub.Pulls()
	require.Equal(t, []string{w.branch("a"), w.branch("b")}, []string{pulls[0].Head, pulls[1].Head})
	require.Equal(t, []string{pulls[1].URL}, w.links("b"))
}

func TestALostSandboxComesBackOnItsPushedBranch(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	w.sh("a", "echo pushed >a && "+commitAll+"git push -q")
	require.NoError(t, w.App.Service.Backend().Delete(t.Context(), w.Thread("a").BoxId))
	require.Equal(t, "pushed", w.sh("a", "cat a"))

	// A clone of the agent's own is never reset.
	w.sh("a", "cd .. && rm -rf shop && git clone -q "+w.hub.URL+"/acme/shop && echo mine >shop/sum.sh")
	require.Equal(t, "mine", w.sh("a", "cat sum.sh"))
}

func TestAFirstFetchThatFailsIsTriedAgain(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	w.sh("warm", "true")
	w.hub.FailGit(1)
	w.sh("a", "true")

	w.hub.FailGit(100)
	require.Contains(t, w.Ended("b", w.Say("b", "cat shop/news").Turn).Error, "sark got no answer from GitHub")
	w.hub.FailGit(0)
	w.hub.Commit(shop, map[string]string{"news": "fresh"})
	// These are what a stop leaves, if it comes during the checkout.
	for _, lock := range []string{"index.lock", "refs/remotes/origin/main.lock"} {
		require.NoError(t, os.WriteFile(filepath.Join(inBox(w.Sark, w.Thread("b").BoxId, "shop/.git"), lock), nil, 0o600))
	}
	w.Do(http.MethodPost, "/api/threads/b/rerun", "{}")
	require.Equal(t, client.TurnStatusFinished, w.Ended("b", 2).Status)
	require.Contains(t, w.Said("b", client.MessageKindAgent, 2)[0], "fresh")

	// A repository that joins the profile reaches the threads that it already has.
	w.reconfigure(strings.Replace(shopProfile, "'acme/shop'", "'acme/shop', 'acme/payroll'", 1))
	require.Equal(t, w.branch("a")+"\npayroll\nshop", w.sh("a", "git -C ../payroll branch --show-current; ls -A .."))
}

func TestGitWithAPlainToken(t *testing.T) {
	t.Parallel()
	hub := newHub(t)
	settings := withProfiles(t, shopProfile, map[string]string{"GITHUB_URL": hub.URL, "GITHUB_TOKEN": githubtest.Token})
	w := &gitWorld{tb: t, hub: hub, Sark: apptest.Start(t, settings)}
	require.Contains(t, w.sh("a", "echo a >a && "+commitAll+"sark pr --title A"), "/acme/shop/pull/1")
	require.Contains(t, w.refused("a", "git ls-remote "+hub.URL+"/acme/payroll"), "not one of this thread's")

	w.Settings["GITHUB_TOKEN"] = "github_pat_that_was_revoked"
	w.Restart()
	require.Contains(t, w.refused("a", "git fetch"), "must check GITHUB_APP_ID and its key, or GITHUB_TOKEN")
	require.Contains(t, w.Ended("b", w.Say("b", "true").Turn).Error, "sark could not fetch acme/shop, so the agent did not start")
}
