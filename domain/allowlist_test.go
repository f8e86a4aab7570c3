package domain

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAllowlist(t *testing.T) {
	t.Parallel()
	member := Actor{Person: Person{ID: "U1"}, Teams: []string{"T1"}, Home: true}
	guest := Actor{Person: Person{ID: "U1"}, Teams: []string{"T1"}, Home: true, Guest: true}
	bot := Actor{Person: Person{ID: "U1"}, Teams: []string{"T1"}, Home: true, Bot: true}
	outsider := Actor{Person: Person{ID: "U1"}, Teams: []string{"T2"}}
	channel, user, team := []string{"C1"}, []string{"U1"}, []string{"T1"}
	for name, c := range map[string]struct {
		list          Allowlist
		actor         Actor
		allows, hears bool
	}{
		"empty list":                 {Allowlist{}, member, false, true},
		"a team alone":               {Allowlist{Teams: team}, member, false, true},
		"member in a listed channel": {Allowlist{Channels: channel}, member, true, true},
		"member elsewhere":           {Allowlist{Channels: []string{"C2"}}, member, false, true},
		"guest in a listed channel":  {Allowlist{Channels: channel}, guest, false, true},
		"listed guest":               {Allowlist{Users: user}, guest, true, true},
		"listed bot":                 {Allowlist{Users: user}, bot, false, true},
		"outsider in a channel":      {Allowlist{Channels: channel, Teams: []string{"T2"}}, outsider, false, false},
		"listed outsider":            {Allowlist{Users: user}, outsider, true, true},
		"teams narrow users":         {Allowlist{Users: user, Teams: team}, outsider, false, false},
		"teams narrow channels":      {Allowlist{Channels: channel, Teams: []string{"T2"}}, member, false, true},
		"blank entries match nobody": {Allowlist{Users: []string{""}, Channels: []string{""}}, Actor{}, false, false},
	} {
		require.Equal(t, c.allows, c.list.Allows(c.actor, "C1"), name)
		require.Equal(t, c.hears, c.list.Hears(c.actor), name)
		require.True(t, !c.allows || c.list.Names(c.actor.ID, "C1"), name)
	}
}
