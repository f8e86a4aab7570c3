package domain

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxPullRequests bounds the links that one thread is told of.
const maxPullRequests = 50

// newBranch is random, so that no other thread has it, even in another installation.
func newBranch() string { return "sark/" + strings.ToLower(rand.Text()[:10]) }

// An Author is the thread on whose behalf a run uses git. Its tags are a storage format.
type Author struct {
	// Branch is the thread's own.
	Branch    string `json:"branch"`
	Requester Person `json:"requester,omitzero"`
	// Link leads to the thread.
	Link string `json:"link,omitempty"`
}

var branchSuffix = regexp.MustCompile(`^(-[\w-]+(\.[\w-]+)*)?$`)

// Owns reports whether a branch is the thread's own, or that with a dash and a suffix.
func (a Author) Owns(branch string) bool {
	suffix, ok := strings.CutPrefix(branch, a.Branch)
	return ok && a.Branch != "" && len(suffix) <= 100 && branchSuffix.MatchString(suffix)
}

// TellPullRequests gives the thread each link that it has not had.
func (t *Thread) TellPullRequests(links []string, now time.Time) {
	for _, link := range links {
		if len(t.PullRequests) < maxPullRequests && !slices.Contains(t.PullRequests, link) {
			t.PullRequests = append(t.PullRequests, link)
			t.Notify("Pull request: "+link, now)
		}
	}
}
