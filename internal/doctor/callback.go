package doctor

import (
	"context"
	"fmt"
	"net"
	"net/url"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/devstack"
	"github.com/sark/sark/internal/drive"
)

// checkCallback finds out whether those who must call sark can. local is where it would be running.
func checkCallback(ctx context.Context, cfg config.Config, local string) domain.Finding {
	f := domain.Finding{Subject: "callback URL"}
	var without string
	switch {
	case cfg.SlackBotToken != "" && cfg.SlackAppToken == "":
		without = "Slack cannot send events (Socket Mode, with SLACK_APP_TOKEN, needs no address)"
	case cfg.BoxBackend == config.BackendBoat:
		without = "Boat sandboxes cannot post, and only each turn's last answer arrives"
	case cfg.PublicURL == "":
		f.OK, f.Detail = true, "none is needed: self-hosted sandboxes reach sark through a socket"
		return f
	}

	var unreached error
	if cfg.PublicURL != "" {
		unreached = drive.Health(ctx, cfg.PublicURL)
	}
	switch {
	case without != "" && !isPublic(cfg.PublicURL):
		f.Detail = "PUBLIC_URL is not a public address, so " + without
		f.Remedy = "Put an HTTPS proxy or tunnel in front of sark, and set PUBLIC_URL to it."
	case unreached == nil:
		f.OK, f.Detail = true, cfg.PublicURL+" answers from this machine"
	case drive.Health(ctx, local) != nil:
		f.Detail = fmt.Sprintf("%s/health: %v, and no healthy sark is running here", cfg.PublicURL, unreached)
		f.Remedy = "Start sark, and run this again."
	default:
		f.Detail = fmt.Sprintf("%s/health: %v, although sark is running", cfg.PublicURL, unreached)
		f.Remedy = "Have PUBLIC_URL's proxy or tunnel forward to " + local + "."
	}
	return f
}

func isPublic(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || devstack.IsLoopback(u.Hostname()) {
		return false
	}
	ip := net.ParseIP(u.Hostname())
	return ip == nil || ip.IsGlobalUnicast() && !ip.IsPrivate()
}
