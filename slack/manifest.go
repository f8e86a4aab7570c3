package slack

import (
	"encoding/json"
	"strings"
)

// The routes that Slack calls when Socket Mode is off.
const (
	eventsPath      = "/slack/events"
	interactivePath = "/slack/interactive"
)

var botScopes = []string{
	"app_mentions:read", "channels:history", "channels:read", "chat:write", "files:read", "files:write", "groups:history",
	"groups:read", "im:history", "mpim:history", "reactions:read", "reactions:write", "users:read",
}

var botEvents = []string{"app_mention", "message.channels", "message.groups", "message.im", "message.mpim", "reaction_added"}

// Manifest returns the JSON from which a team creates its Slack app. With no publicURL it selects Socket Mode.
func Manifest(name, publicURL string) []byte {
	// slack-go's manifest struct omits false booleans, and without one of them nobody can type in a DM.
	type object = map[string]any
	events, interactivity := object{"bot_events": botEvents}, object{"is_enabled": true}
	if publicURL != "" {
		base := strings.TrimRight(publicURL, "/")
		events["request_url"], interactivity["request_url"] = base+eventsPath, base+interactivePath
	}
	manifest, _ := json.MarshalIndent(object{
		"display_information": object{"name": name, "description": "Gives a thread its own sandbox and a coding agent."},
		"features": object{
			"bot_user": object{"display_name": name, "always_online": true},
			"app_home": object{"home_tab_enabled": false, "messages_tab_enabled": true, "messages_tab_read_only_enabled": false},
		},
		"oauth_config": object{"scopes": object{"bot": botScopes}},
		"settings": object{
			"event_subscriptions": events, "interactivity": interactivity, "socket_mode_enabled": publicURL == "",
			"org_deploy_enabled": false, "token_rotation_enabled": false,
		},
	}, "", "  ")
	return append(manifest, '\n')
}
