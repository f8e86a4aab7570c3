//go:build integration

package docker_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/github"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/dockertest"
	"github.com/sark/sark/internal/githubtest"
)

func TestATemplateIsBuiltInTheProfilesImage(t *testing.T) {
	t.Parallel()
	const shop = "acme/shop"
	hub := githubtest.New(t)
	hub.Commit(shop, map[string]string{"price": "1\n"})
	client, err := github.New(github.Config{URL: hub.URL, Token: githubtest.Token})
	require.NoError(t, err)
	profile := domain.Profile{
		Name: domain.DefaultProfile, Agent: agent.Shell, Image: dockertest.Derive(t, "ENV FLAVOUR=mint"), Egress: []string{}, Refresh: time.Hour,
		Repositories: []domain.Repository{{Owner: "acme", Name: "shop"}}, Setup: "echo $FLAVOUR >~/installed",
	}
	l := newLab(t, func(l *lab) {
		l.config.GitHub, l.config.Profiles.ByName = client, map[string]domain.Profile{profile.Name: profile}
	})
	var id string
	l.until(func() bool {
		id, err = l.Create(l.ctx, box.Spec{Key: rand.Text()})
		return domain.CodeOf(err) != domain.Unavailable
	})
	require.NoError(t, err)
	l.wake(id)
	require.Equal(t, []string{l.container(id)}, strings.Fields(dockertest.Run(t, "ps", "--all", "--quiet", "--filter", "ancestor="+profile.Image)),
		"the build's container is gone")

	hub.Commit(shop, map[string]string{"price": "2\n"})
	prompt := boxtest.NewPrompt(`cd shop && cat ~/installed price && echo $FLAVOUR >price && git commit -qam Change &&
		sark pr --title Change && ! git push -q origin HEAD:main 2>/dev/null`)
	prompt.Author.Branch = "sark/mine"
	progress := l.finish(id, prompt)
	require.Contains(t, progress.Answer, "mint\n2\n")
	require.Equal(t, []string{hub.Pulls()[0].URL}, progress.PullRequests)
	require.Equal(t, "mint", hub.Git(shop, "show", "sark/mine:price"))
	require.Equal(t, "2", hub.Git(shop, "show", "main:price"))
}
