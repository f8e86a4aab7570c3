package slack

import (
	"context"
	"slices"
	"strings"

	"github.com/sark/sark/domain"
)

// Check examines the tokens, the app's scopes and the allowlist for `sark doctor`.
func (c *Client) Check(ctx context.Context) []domain.Finding {
	self, err := c.identity(ctx)
	if err != nil {
		return []domain.Finding{{
			Subject: "Slack token", Detail: err.Error(),
			Remedy: "Set SLACK_BOT_TOKEN to the Bot User OAuth Token on the app's OAuth & Permissions page, and check that Slack can be reached.",
		}}
	}
	findings := []domain.Finding{{Subject: "Slack token", OK: true, Detail: "@" + self.User + " in " + self.Team + " (" + self.TeamID + ")"}}
	add := func(subject, good, problem, remedy string) {
		finding := domain.Finding{Subject: subject, OK: true, Detail: good}
		if problem != "" {
			finding = domain.Finding{Subject: subject, Detail: problem, Remedy: remedy}
		}
		findings = append(findings, finding)
	}

	granted := strings.Fields(strings.ReplaceAll(self.Header.Get("X-OAuth-Scopes"), ",", " "))
	problem := strings.Join(slices.DeleteFunc(slices.Clone(botScopes), func(scope string) bool { return slices.Contains(granted, scope) }), ", ")
	if problem != "" {
		problem = "missing " + problem
	}
	add("Slack scopes", "all granted", problem, "Paste the output of `sark slack manifest` into the app's App Manifest page, then reinstall the app.")

	if c.config.AppToken != "" {
		problem = ""
		if err := c.call(ctx, "apps.connections.open", readTimeout, func(ctx context.Context) error {
			_, _, err := c.api.StartSocketModeContext(ctx)
			return err
		}); err != nil {
			problem = err.Error()
		}
		add("Slack Socket Mode", "the app token is accepted", problem, "Set SLACK_APP_TOKEN to an app-level token with the connections:write scope.")
	}

	switch list := c.config.Allowlist; {
	case len(list.Channels)+len(list.Users) == 0:
		add("Slack allowlist", "", "it is empty, so everyone is refused", "Put channel ids in ALLOWED_CHANNELS, or member ids in ALLOWED_USERS.")
	case len(list.Teams) > 0 && !slices.Contains(list.Teams, self.TeamID) && !slices.Contains(list.Teams, self.EnterpriseID):
		add("Slack allowlist", "", "ALLOWED_TEAMS leaves out the app's own workspace", "Add "+self.TeamID+" to ALLOWED_TEAMS.")
	default:
		add("Slack allowlist", strings.Join(slices.Concat(list.Channels, list.Users), ", "), "", "")
	}
	return findings
}
