package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/githubtest"
)

// gitWorldOf is newGitWorld with repositories that prepare adds or changes.
func gitWorldOf(t *testing.T, profiles string, prepare func(*githubtest.Server)) *gitWorld {
	t.Parallel()
	hub := newHub(t)
	prepare(hub)
	return &gitWorld{tb: t, hub: hub, Sark: apptest.Start(t, withProfiles(t, profiles, hub.AppSettings()))}
}

// advice returns the command that a refusal ends with.
func advice(t *testing.T, refusal string) string {
	m := regexp.MustCompile(`run: (git .*)$`).FindStringSubmatch(refusal)
	require.NotNil(t, m, refusal)
	return m[1]
}

func TestMoreWorkAfterAMergeProposesOnlyThatWork(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	w.sh("a", "true")
	for i, file := range []string{"one", "two", "three"} {
		command := "echo x >" + file + " && " + commitAll + "sark pr --title " + file
		if i > 0 {
			w.hub.SquashPull(i)
			w.hub.Commit(shop, map[string]string{"news": "early " + file})
			w.hub.Commit(shop, map[string]string{"news": "late " + file})
			if file == "three" { // This time the agent catches up first.
				command = "git fetch -q && git reset -q --hard origin/main && " + command
			}
			refusal := w.refused("a", command)
			require.Contains(t, refusal, "was merged")
			command = advice(t, refusal) + " && sark pr --title " + file
		}
		w.sh("a", command)
		require.Equal(t, file, w.hub.Git(shop, "diff", "--name-only", "main..."+w.hub.Pulls()[i].Head))
	}
	require.Len(t, w.links("a"), 3)
}

func TestAClosedPullRequestIsNamedAndADraftStaysOne(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	w.hub.RefuseDrafts()
	w.sh("a", "echo a >a && "+commitAll+"sark pr --title First && sark pr --title Better")
	require.Equal(t, "Draft: Better", w.hub.Pulls()[0].Title)
	w.hub.ClosePull(1)
	require.Contains(t, w.refused("a", "sark pr --body More"), "/pull/1 was closed")
}

func TestAReviewersCommitIsKept(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	w.sh("a", "echo a >a && "+commitAll+"sark pr --title A")
	own := w.hub.Pulls()[0].Head
	w.hub.CommitTo(shop, own, map[string]string{"suggestion": "x"})
	require.Contains(t, w.refused("a", "echo b >b && "+commitAll+"sark pr"), "git pull")
	w.sh("a", "git pull -q && sark pr")
	require.Equal(t, "a\nb\nsuggestion", w.hub.Git(shop, "diff", "--name-only", "main..."+own))
}

func TestGitSaysWhyATransferFailed(t *testing.T) {
	w := newGitWorld(t, shopProfile)
	w.sh("a", "echo a >a && "+commitAll+"git branch small && head -c 3000000 /dev/urandom >big && "+commitAll+"true")
	own := w.branch("a")
	for status, want := range map[int]string{
		http.StatusTooManyRequests: "limiting sark's requests", http.StatusBadGateway: "no answer from GitHub", http.StatusRequestEntityTooLarge: "too large",
	} {
		w.hub.FailTransfers(status)
		for _, command := range []string{"git push origin small:" + own, "git push", "git fetch"} {
			require.Contains(t, w.refused("a", command), want, command)
		}
	}
	require.Empty(t, w.lastReceipt("a").Branch)
	w.hub.FailTransfers(0)
	w.sh("a", "git push -q")
	require.Equal(t, "3000000", w.hub.Git(shop, "cat-file", "-s", own+":big"))
}

func TestOddRepositoriesAndDefaultBranches(t *testing.T) {
	const trunk = "release/é#1+$x"
	odd := []string{"acme/.github", "acme/-x.js"}
	w := gitWorldOf(t, strings.Replace(shopProfile, "'acme/shop'", "'acme/shop', 'acme/empty', '"+strings.Join(odd, "', '")+"'", 1), func(hub *githubtest.Server) {
		hub.Create("acme/empty")
		for _, repo := range odd {
			hub.Commit(repo, map[string]string{"a": "a"})
			hub.Git(repo, "branch", "-m", "main", trunk)
		}
	})
	for i, repo := range odd {
		w.sh("a", "cd .."+strings.TrimPrefix(repo, "acme")+" && echo b >>a && "+commitAll+"sark pr --title A")
		require.Equal(t, trunk, w.hub.Pulls()[i].Base)
	}
	require.Contains(t, w.refused("a", "cd ../empty && echo a >a && "+commitAll+"sark pr --title A"), "has no other branch to merge into")
	require.Equal(t, "a", w.hub.Git("acme/empty", "show", w.branch("a")+":a"))

	// The template is older than this change.
	w.hub.Git(shop, "branch", "next", "main")
	w.hub.CommitTo(shop, "next", map[string]string{"news": "next"})
	w.hub.Git(shop, "symbolic-ref", "HEAD", "refs/heads/next")
	require.Equal(t, "next\norigin/next", w.sh("b", "cat news && echo && git rev-parse --abbrev-ref origin/HEAD"))
}

func TestANewThreadHasNoStaleSubmoduleAndRunsNoHook(t *testing.T) {
	const profiles = "[channels]\n'*' = ['shop']\n[profiles.shop]\nrepositories = ['acme/shop', 'acme/payroll']\n" +
		"setup = 'cd shop; git submodule update --init; ln -s /bin/false .git/hooks/post-checkout'"
	point := func(hub *githubtest.Server, commit string) {
		hub.Commit(shop, map[string]string{".gitmodules": "[submodule \"lib\"]\npath = lib\nurl = ../payroll.git\n", "lib": githubtest.Submodule + commit})
	}
	w := gitWorldOf(t, profiles, func(hub *githubtest.Server) { point(hub, hub.Git("acme/payroll", "rev-parse", "main")) })
	require.Equal(t, "private", w.sh("a", "cat lib/salaries.txt"))

	w.hub.Commit("acme/payroll", map[string]string{"salaries.txt": "raised"})
	point(w.hub, w.hub.Git("acme/payroll", "rev-parse", "main"))
	require.Equal(t, "raised", w.sh("b", "git status --short; cat lib/salaries.txt"))

	// Someone forgot to push the submodule's commit. A thread may be asked to mend that.
	point(w.hub, strings.Repeat("1", 40))
	require.Equal(t, "clean", w.sh("c", "git status --short; ls lib; echo clean"))
}
