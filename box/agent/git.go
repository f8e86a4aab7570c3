package agent

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

// GitConfigFile is in SocketDir, and stands in for the system's git settings.
const GitConfigFile = "gitconfig"

// GitConfig returns settings that send git to the gateway for every way of writing a repository at site.
func GitConfig(site *url.URL) string {
	return fmt.Sprintf(`[include]
	path = /etc/gitconfig
[url %q]
	insteadOf = %s/
	insteadOf = git@%[3]s:
	insteadOf = ssh://git@%[3]s/
[user]
	name = sark
	email = sark@sark.invalid
[push]
	default = current
	autoSetupRemote = true
[pull]
	rebase = false
`, gatewayURL+gateway.GitPath, site, site.Hostname())
}

// A Checkout is the repositories that a run needs in the work folder.
type Checkout struct {
	// Site is GitHub's address.
	Site         string              `json:"site"`
	Repositories []domain.Repository `json:"repositories"`
	// Branch is the thread's. A template has none.
	Branch string `json:"branch"`
}

// branchFile, in a repository, names the thread's branch that it was last put on. It is empty in a clone
// that no agent has had, which alone may be reset.
const branchFile = ".git/sark-branch"

// checkoutScript takes a folder, a URL and a branch. A fork keeps its parent's commits and edits. A copy
// of a template moves to the newest commit, or to the thread's own if an earlier box pushed some. In a
// copy every inode is new, and git would read each file if it did not go by size and time alone.
// It may be killed at any point, and run again.
//
// The fetch brings GitHub's HEAD too, by a pattern, since an empty repository has none. A submodule that
// cannot follow is emptied: left behind, it would be put back in the agent's next commit.
const checkoutScript = `set -e
git() { command git -c core.hooksPath=/dev/null -c maintenance.auto=false -c core.checkStat=minimal -c core.trustCtime=false "$@"; }
commit() { git rev-parse --quiet --verify "$1"; }
if ! test -e "./$1"; then
	rm -rf .sark-clone
	git clone --quiet -- "$2" .sark-clone
	: >.sark-clone/` + branchFile + `
	mv .sark-clone "./$1"
fi
test -n "$3" || exit 0
cd "./$1"
if test -s ` + branchFile + `; then
	! head=$(commit HEAD) || git update-ref "refs/heads/$3" "$head"
	git symbolic-ref HEAD "refs/heads/$3"
else
	find .git -path .git/objects -prune -o -name '*.lock' -exec rm -f {} +
	git fetch --quiet --prune --no-recurse-submodules origin '+refs/heads/*:refs/remotes/origin/*' '+HEAD*:refs/sark/default*'
	! default=$(commit refs/sark/default) || test "$default" = "$(commit refs/remotes/origin/HEAD)" || git remote set-head origin --auto >/dev/null
	if start=$(commit "refs/remotes/origin/$3" || commit refs/sark/default)
	then git checkout --quiet --force -B "$3" "$start"
	else git symbolic-ref HEAD "refs/heads/$3"
	fi
	! test -e .gitmodules || git submodule --quiet update --force --recursive || git submodule --quiet deinit --force --all || true
fi
printf %s "$3" >` + branchFile

// checkoutTries lets a fetch ride out a restart of sark, or a moment's fault at GitHub.
const checkoutTries = 3

func (t *turn) checkOut(repo domain.Repository) error {
	c := t.Checkout
	for try := 1; needsCheckout(path.Join(WorkDir, repo.Name), c.Branch); try++ {
		output := &excerpt{tailSize: maxErrorChars / 2}
		if t.script(output, "sh", "-c", checkoutScript, "checkout", repo.Name, c.Site+"/"+repo.String()+".git", c.Branch) {
			break
		} else if try == checkoutTries {
			return failf("sark could not fetch %s, so the agent did not start. %s", repo, output)
		}
		if !clock.Sleep(t.ctx, time.Duration(try)*time.Second) {
			return t.ctx.Err()
		}
	}
	return nil
}

// needsCheckout leaves alone a repository that has been on the branch, wherever the agent has taken it
// since, and any files that are not sark's clone.
func needsCheckout(dir, branch string) bool {
	marker := path.Join(dir, branchFile)
	if info, err := os.Stat(marker); err != nil || !info.Mode().IsRegular() || info.Size() > maxNameChars {
		_, err := os.Lstat(dir)
		return err != nil
	}
	last, _ := os.ReadFile(marker) //nolint:gosec // This runs inside the sandbox.
	return string(last) != branch
}

// script runs a program, and reports whether it succeeded.
func (t *turn) script(output *excerpt, args ...string) bool {
	code, err := t.children.run(t.ctx, process{args: args, stdout: output})
	if err != nil {
		_, _ = fmt.Fprint(output, err)
	}
	return err == nil && code == 0
}

// setUp runs a profile's script, and leaves the end of its output as the answer.
func (t *turn) setUp() error {
	output := &excerpt{tailSize: 2000}
	ok := t.script(output, "bash", "-e", "-o", "pipefail", "-c", "--", t.Setup)
	if t.answer = strings.TrimSpace(output.String()); !ok {
		return errors.New("the set-up script failed")
	}
	for _, repo := range t.Checkout.Repositories {
		// What the script changed in tracked files would otherwise turn up in pull requests.
		if output := (&excerpt{tailSize: maxErrorChars / 2}); !t.script(output, "git", "-C", "./"+repo.Name, "reset", "--quiet", "--hard") {
			return failf("the set-up script left %s unusable: %s", repo, output)
		}
		// git reads any file that is as new as the index. Nothing will write to these again, so it need not.
		soon := time.Now().Add(time.Second)
		_ = os.Chtimes(path.Join(WorkDir, repo.Name, ".git/index"), soon, soon)
	}
	return nil
}

// work is the whole of a run, which for a template has a script in place of an agent.
func (t *turn) work() error {
	for _, repo := range t.Checkout.Repositories {
		if err := t.checkOut(repo); err != nil {
			return err
		}
	}
	if t.Provider == "" {
		return t.setUp()
	}
	return Providers[t.Provider].run(t)
}
