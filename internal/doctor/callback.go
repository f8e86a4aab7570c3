package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/devstack"
)

const healthTimeout = 10 * time.Second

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
		unreached = health(ctx, cfg.PublicURL)
	}
	switch {
	case without != "" && !isPublic(cfg.PublicURL):
		f.Detail = "PUBLIC_URL is not a public address, so " + without
		f.Remedy = "Put an HTTPS proxy or tunnel in front of sark, and set PUBLIC_URL to it."
	case unreached == nil:
		f.OK, f.Detail = true, cfg.PublicURL+" answers from this machine"
	case health(ctx, local) != nil:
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

func health(ctx context.Context, base string) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/health", nil)
	if err != nil {
		return err
	}
	// With no redirects: a caller's POST would not survive one.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	var reply struct{ OK bool }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<12)).Decode(&reply) != nil || !reply.OK {
		return errors.New("something other than sark answers")
	}
	return nil
}
