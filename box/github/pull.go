package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

const (
	creditPrefix = "Requested by "
	// draftPrefix begins a title where the repository's plan has no drafts.
	draftPrefix = "Draft: "
	// After a lost reply, GitHub is asked this many times, this far apart.
	pullAttempts = 4
	pullPause    = 500 * time.Millisecond
)

// A Proposal is what a branch's pull request should say. In an update, an empty field changes nothing.
type Proposal struct {
	Branch string `json:"branch"`
	// Base is "" for the repository's default branch.
	Base  string `json:"base"`
	Title string `json:"title"`
	Body  string `json:"body"`
}

// A Pull is a pull request.
type Pull struct {
	Number   int    `json:"number"`
	URL      string `json:"html_url"`
	Title    string `json:"title"`
	Body     string `json:"body"`
	Draft    bool   `json:"draft"`
	State    string `json:"state"`
	MergedAt string `json:"merged_at"`
	Head     end    `json:"head"`
	Base     end    `json:"base"`
}

// An end is one of a pull request's two branches.
type end struct {
	Ref    string `json:"ref"`
	Commit string `json:"sha"`
}

// Propose opens a draft pull request for a branch, or updates its open one. Each attempt looks first,
// and GitHub refuses a second for the same branch and base, so no lost reply makes two.
func (c *Client) Propose(ctx context.Context, repo domain.Repository, p Proposal, by domain.Author) (pull Pull, err error) {
	for attempt := 1; ; attempt++ {
		pull, err = c.propose(ctx, repo, p, by)
		if doubt := domain.CodeOf(err) == domain.Unsure || refusedFor(err, "already exists"); !doubt || attempt == pullAttempts {
			return pull, err
		}
		if !clock.Sleep(ctx, pullPause) {
			return pull, err
		}
	}
}

func refusedFor(err error, words string) bool {
	return domain.CodeOf(err) == domain.Invalid && strings.Contains(domain.Classify(err).Message, words)
}

func (c *Client) propose(ctx context.Context, repo domain.Repository, p Proposal, by domain.Author) (Pull, error) {
	var all []Pull
	query := url.Values{"state": {"all"}, "head": {repo.Owner + ":" + p.Branch}}
	if err := c.call(ctx, repo, http.MethodGet, "/pulls?"+query.Encode(), nil, &all); err != nil {
		return Pull{}, err
	}
	// GitHub ignores a filter that it cannot read.
	all = slices.DeleteFunc(all, func(pull Pull) bool { return pull.Head.Ref != p.Branch })
	if i := slices.IndexFunc(all, func(pull Pull) bool { return pull.State == "open" }); i >= 0 {
		return c.update(ctx, repo, all[i], p, by)
	} else if i := slices.IndexFunc(all, func(pull Pull) bool { return pull.MergedAt != "" }); i >= 0 {
		return Pull{}, errMerged(all[i], by)
	} else if len(all) > 0 && p.Title == "" {
		return Pull{}, domain.Errorf(domain.Invalid, "%s was closed without a merge. If a new pull request is wanted, give it a --title.", all[0].URL)
	}
	return c.open(ctx, repo, p, by)
}

// errMerged ends a branch's use. After a squash or a rebase, its next pull request would repeat all of the last.
func errMerged(pull Pull, by domain.Author) error {
	base := "'" + strings.ReplaceAll(pull.Base.Ref, "'", `'\''`) + "'"
	return domain.Errorf(domain.Invalid, "%[1]s was merged, so later commits need a new branch and their own pull request. To move them there, run: "+
		"git fetch origin %[2]s pull/%[3]d/head && git switch --no-track -c %[4]s-after-%[3]d origin/%[2]s && git cherry-pick --no-merges %[5]s..%[6]s ^HEAD",
		pull.URL, base, pull.Number, by.Branch, pull.Head.Commit, pull.Head.Ref)
}

func (c *Client) open(ctx context.Context, repo domain.Repository, p Proposal, by domain.Author) (pull Pull, err error) {
	if p.Title == "" {
		return pull, domain.Errorf(domain.Invalid, "A new pull request needs a --title.")
	}
	if p.Base == "" {
		var about struct {
			Default string `json:"default_branch"`
		}
		if err := c.call(ctx, repo, http.MethodGet, "", nil, &about); err != nil {
			return pull, err
		}
		if p.Base = about.Default; p.Base == p.Branch { // The first branch in an empty repository becomes its default.
			return pull, domain.Errorf(domain.Invalid, "The commits are pushed, but %s is the default branch of %s, and has no other branch to merge into.", p.Branch, repo)
		}
	}
	body := map[string]any{"head": p.Branch, "base": p.Base, "title": p.Title, "body": credit(by) + "\n\n" + p.Body, "draft": true}
	err = c.call(ctx, repo, http.MethodPost, "/pulls", body, &pull)
	if refusedFor(err, "Draft pull requests are not supported") {
		body["draft"], body["title"] = false, draftPrefix+p.Title
		err = c.call(ctx, repo, http.MethodPost, "/pulls", body, &pull)
	}
	return pull, err
}

func (c *Client) update(ctx context.Context, repo domain.Repository, pull Pull, p Proposal, by domain.Author) (Pull, error) {
	if p.Title != "" && strings.HasPrefix(pull.Title, draftPrefix) { // Only a person says that it is ready.
		p.Title = draftPrefix + strings.TrimPrefix(p.Title, draftPrefix)
	}
	changes := map[string]string{}
	for field, value := range map[string]string{"title": p.Title, "base": p.Base, "body": p.Body} {
		if value != "" {
			changes[field] = value
		}
	}
	if p.Body != "" {
		// Whoever asked first stays named.
		first, _, _ := strings.Cut(pull.Body, "\n")
		if !strings.HasPrefix(first, creditPrefix) {
			first = credit(by)
		}
		changes["body"] = strings.TrimSpace(first) + "\n\n" + p.Body
	}
	if len(changes) == 0 {
		return pull, nil
	}
	err := c.call(ctx, repo, http.MethodPatch, fmt.Sprint("/pulls/", pull.Number), changes, &pull)
	return pull, err
}

// credit is a description's first line, where nothing that the agent writes can hide it. The name is
// code, so that it can mention nobody and link nowhere.
func credit(by domain.Author) string {
	who := "an API caller"
	if name := cmp.Or(by.Requester.Name, by.Requester.ID); name != "" {
		who = "`" + strings.ReplaceAll(domain.Line(name, domain.MaxNameChars), "`", "'") + "`"
	}
	return creditPrefix + who + " in [this thread](<" + by.Link + ">)."
}
