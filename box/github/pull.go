package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sark/sark/domain"
)

const (
	creditPrefix = "Requested by "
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

// A Pull is an open pull request.
type Pull struct {
	Number int    `json:"number"`
	URL    string `json:"html_url"`
	Body   string `json:"body"`
	Draft  bool   `json:"draft"`
	Head   struct {
		Ref string `json:"ref"`
	} `json:"head"`
}

// Propose opens a draft pull request for a branch, or updates its open one. Each attempt looks first,
// and GitHub refuses a second for the same branch and base, so no lost reply makes two.
func (c *Client) Propose(ctx context.Context, repo domain.Repository, p Proposal, by domain.Author) (pull Pull, err error) {
	for attempt := 1; ; attempt++ {
		pull, err = c.propose(ctx, repo, p, by)
		if doubt := domain.CodeOf(err) == domain.Unsure || refusedFor(err, "already exists"); !doubt || attempt == pullAttempts {
			return pull, err
		}
		select {
		case <-time.After(pullPause):
		case <-ctx.Done():
			return pull, err
		}
	}
}

func refusedFor(err error, words string) bool {
	return domain.CodeOf(err) == domain.Invalid && strings.Contains(domain.Classify(err).Message, words)
}

func (c *Client) propose(ctx context.Context, repo domain.Repository, p Proposal, by domain.Author) (Pull, error) {
	var open []Pull
	query := url.Values{"state": {"open"}, "head": {repo.Owner + ":" + p.Branch}}
	if err := c.call(ctx, repo, http.MethodGet, "/pulls?"+query.Encode(), nil, &open); err != nil {
		return Pull{}, err
	}
	for _, pull := range open {
		if pull.Head.Ref == p.Branch { // GitHub ignores a filter that it cannot read.
			return c.update(ctx, repo, pull, p, by)
		}
	}
	return c.open(ctx, repo, p, by)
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
		p.Base = about.Default
	}
	body := map[string]any{"head": p.Branch, "base": p.Base, "title": p.Title, "body": credit(by) + "\n\n" + p.Body, "draft": true}
	err = c.call(ctx, repo, http.MethodPost, "/pulls", body, &pull)
	if refusedFor(err, "Draft pull requests are not supported") {
		body["draft"], body["title"] = false, "Draft: "+p.Title
		err = c.call(ctx, repo, http.MethodPost, "/pulls", body, &pull)
	}
	return pull, err
}

func (c *Client) update(ctx context.Context, repo domain.Repository, pull Pull, p Proposal, by domain.Author) (Pull, error) {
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
