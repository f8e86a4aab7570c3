package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/devstack"
	"github.com/sark/sark/internal/drive"
)

// remote is the flag of the commands that work on a whole service, through its API.
type remote struct {
	URL string `placeholder:"URL" help:"A running sark to use, with API_TOKEN. The default is the one on this machine."`
}

// Validate is called by the parser, so that its errors count as wrong usage.
func (r remote) Validate() error {
	if u, err := url.Parse(r.URL); r.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("--url must start with http:// or https://")
	}
	return nil
}

// with finds the service: the one at --url, a running `sark dev`, the `sark serve` that these settings
// describe, or else the data folder's own stack, which it starts for the length of the call.
func (r remote) with(g *globals, do func(*drive.Session) error) error {
	cfg, err := g.settings()
	if err != nil {
		return err
	}
	session := &drive.Session{Screen: &drive.Screen{Err: os.Stderr}}
	_, devRuns := devstack.Find(cfg.DataDir)
	_, noDevData := os.Stat(devstack.DatabaseDir(cfg.DataDir))
	served := !devRuns && (cfg.DatabaseURL != "" || noDevData != nil)
	switch {
	case r.URL != "":
		session.Locate = locateAt(r.URL, cfg)
	case served && cfg.APIToken != "":
		session.Locate = locateAt(config.LocalURL(cfg.ListenAddr), cfg)
	case served:
		return fmt.Errorf("`sark dev` is not running on %s, and `sark serve` is reached with its API_TOKEN: "+
			"set that, in the environment or in --env-file", cfg.DataDir)
	default:
		return withStack(cfg, session, do)
	}
	return do(session)
}

func withStack(cfg config.Config, session *drive.Session, do func(*drive.Session) error) error {
	// A closed pipe becomes an error, so that `sark threads | head` still stops a stack that it started.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	visit, err := devstack.NewVisit(cfg, "", func(string) {})
	if err != nil {
		return err
	}
	session.Locate = func(ctx context.Context) (drive.Endpoint, error) {
		address, err := visit.Locate(ctx)
		if visit.Brief {
			session.Screen.Progress("No sark is running on " + cfg.DataDir + ", so this uses the threads of `sark dev` there.")
		}
		return drive.Endpoint{URL: address.URL, Token: address.Token, Local: true}, err
	}
	if err = do(session); errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	return errors.Join(err, visit.Close())
}

// count is a number with its noun.
func count[N int | int64](n N, noun, plural string) string {
	if n != 1 {
		noun = plural
	}
	return fmt.Sprint(n, " ", noun)
}
