package domain

import "slices"

// An Allowlist says who may put the agent to work from Slack. Its zero value refuses everyone.
type Allowlist struct {
	Channels, Users, Teams []string
}

// An Actor is a Slack account, as Slack itself describes it. An event's own team fields cannot be trusted for this.
type Actor struct {
	Person
	// Teams are the workspaces and the organisation that the account belongs to.
	Teams []string
	// Home is set for an account in the workspace that sark is installed in.
	Home       bool
	Guest, Bot bool
}

// Names reports whether the user or the channel is listed. If not, Allows refuses whoever the user is.
func (l Allowlist) Names(user, channel string) bool {
	return listed(l.Users, user) || listed(l.Channels, channel)
}

// Allows reports whether a may mention the bot in a channel, or use its controls there.
func (l Allowlist) Allows(a Actor, channel string) bool {
	if a.Bot || len(l.Teams) > 0 && !slices.ContainsFunc(a.Teams, func(team string) bool { return listed(l.Teams, team) }) {
		return false
	}
	return listed(l.Users, a.ID) || a.Home && !a.Guest && listed(l.Channels, channel)
}

// Hears reports whether what a says in a thread may be shown to the agent.
func (l Allowlist) Hears(a Actor) bool { return a.Home || l.Allows(a, "") }

func listed(list []string, id string) bool { return id != "" && slices.Contains(list, id) }
