package app

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/sark/sark/box/github"
	"github.com/sark/sark/internal/config"
)

func newGitHub(cfg config.Config) (*github.Client, error) {
	c := github.Config{URL: cfg.GitHubURL, AppID: cfg.GitHubAppID, Token: cfg.GitHubToken}
	if c.AppID != "" {
		key, err := config.ReadText(cfg.GitHubAppKeyFile)
		if named, ok := errors.AsType[*fs.PathError](err); ok {
			err = named.Err // The "path" may be the key itself.
		}
		if err != nil {
			return nil, fmt.Errorf("GITHUB_APP_KEY_FILE cannot be read: %w", err)
		}
		c.AppKey = []byte(key)
	}
	return github.New(c)
}
