package app

import (
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/slack"
)

// NewSlack returns a client for the workspace that the settings name, or nil if they name none.
func NewSlack(cfg config.Config) *slack.Client {
	if cfg.SlackBotToken == "" {
		return nil
	}
	return slack.NewClient(slack.Config{
		BotToken: cfg.SlackBotToken, SigningSecret: cfg.SlackSigningSecret, AppToken: cfg.SlackAppToken, APIURL: cfg.SlackAPIURL,
		Allowlist: domain.Allowlist{Channels: cfg.AllowedChannels, Users: cfg.AllowedUsers, Teams: cfg.AllowedTeams},
	})
}
