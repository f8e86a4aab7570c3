package app

import (
	"errors"
	"fmt"
	"os"

	"github.com/sark/sark/box/github"
	"github.com/sark/sark/internal/config"
)

func newGitHub(cfg config.Config) (_ *github.Client, err error) {
	c := github.Config{URL: cfg.GitHubURL, AppID: cfg.GitHubAppID, Token: cfg.GitHubToken}
	if c.AppID != "" {
		if c.AppKey, err = os.ReadFile(cfg.GitHubAppKeyFile); err != nil {
			return nil, fmt.Errorf("GITHUB_APP_KEY_FILE cannot be read: %w", errors.Unwrap(err)) // The "path" may be the key itself.
		}
	}
	return github.New(c)
}
