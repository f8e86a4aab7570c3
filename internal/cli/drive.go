package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/devstack"
	"github.com/sark/sark/internal/drive"
)

type driveCommand struct {
	Thread  string   `placeholder:"ID" help:"The thread, and so the sandbox, to use. The default is a new one."`
	URL     string   `placeholder:"URL" help:"A running sark to use, with API_TOKEN. The default is the one on this machine, or else 'sark dev', started for this call."`
	Effort  string   `placeholder:"LEVEL" help:"The agent's reasoning effort, such as low or high."`
	Profile string   `placeholder:"NAME" help:"The profile for a new thread."`
	Stop    bool     `help:"Archive the thread's sandbox, after the turn if there is a message."`
	Text    []string `arg:"" optional:"" help:"The message, or - to read it from standard input."`
}

// Validate is called by the parser, so that its errors count as wrong usage.
func (c *driveCommand) Validate() error {
	switch {
	case len(c.Text) == 0 && !c.Stop:
		return errors.New(`give a message, as in: sark drive --thread demo "ls -la"`)
	case len(c.Text) == 0 && c.Thread == "":
		return errors.New("--stop needs --thread")
	}
	if err := (remote{c.URL}).Validate(); err != nil {
		return err
	}
	if c.Thread != "" {
		return domain.CheckThreadID(c.Thread)
	}
	return nil
}

func (c *driveCommand) Run(ctx context.Context, g *globals) (err error) {
	cfg, err := g.settings()
	if err != nil {
		return err
	}
	text, err := c.message(ctx)
	if err != nil {
		return err
	}
	// A closed pipe becomes an error, so that `sark drive … | head` still tidies up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	session := &drive.Session{Thread: c.Thread, Screen: &drive.Screen{Out: os.Stdout, Err: os.Stderr}}
	if c.Thread == "" {
		session.Thread = "drive-" + strings.ToLower(rand.Text()[:8])
		session.Screen.Progress("New thread. Continue it with --thread " + session.Thread)
	}
	var visit *devstack.Visit
	if c.URL != "" {
		session.Locate = locateAt(c.URL, cfg)
	} else if local := config.LocalURL(cfg.ListenAddr); servedAt(ctx, local, cfg) {
		session.Screen.Progress("Using the `sark serve` at " + local + ".")
		session.Locate = locateAt(local, cfg)
	} else {
		if visit, err = devstack.NewVisit(cfg, session.Thread, session.Screen.Progress); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, visit.Close()) }()
		session.Locate = func(ctx context.Context) (drive.Endpoint, error) {
			address, err := visit.Locate(ctx)
			return drive.Endpoint{URL: address.URL, Token: address.Token, Local: true}, err
		}
	}
	if text == "" {
		return session.Archive(ctx)
	}

	sent, err := session.Converse(ctx, client.Prompt{Text: text, Effort: c.Effort, Profile: c.Profile})
	// With no service left to archive it when idle, the box would run on unwatched.
	if sent && (c.Stop || visit != nil && visit.Brief && visit.Leave()) {
		err = errors.Join(err, session.Archive(context.WithoutCancel(ctx)))
	}
	return err
}

// message returns the text to send, or "" if there is none. It is checked before anything is started.
func (c *driveCommand) message(ctx context.Context) (text string, err error) {
	if len(c.Text) == 0 {
		return "", nil
	}
	if text = strings.Join(c.Text, " "); text == "-" {
		if text, err = readInput(ctx); err != nil {
			return "", fmt.Errorf("read the message: %w", err)
		}
	}
	if err := domain.CheckPromptText(text); err != nil {
		return "", err
	}
	if !utf8.ValidString(text) {
		return "", errors.New("the message is not UTF-8 text")
	}
	return text, nil
}

// readInput reads enough of standard input to tell that it is too long for a message.
func readInput(ctx context.Context) (string, error) {
	ctx, done := context.WithCancelCause(ctx)
	var content []byte
	go func() {
		var err error
		decoded := transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop))
		if content, err = io.ReadAll(io.LimitReader(decoded, (domain.MaxPromptChars+1)*utf8.UTFMax)); err == nil {
			err = io.EOF
		}
		done(err)
	}()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return "", err
	}
	return string(content), nil
}

// servedAt reports whether the settings are those of a `sark serve` that is running, where no `sark dev` is.
func servedAt(ctx context.Context, local string, cfg config.Config) bool {
	_, devRuns := devstack.Find(cfg.DataDir)
	return !devRuns && cfg.DatabaseURL != "" && cfg.APIToken != "" && drive.Health(ctx, local) == nil
}

// locateAt gives a named server API_TOKEN. The token of `sark dev` goes only to `sark dev`, while it runs.
func locateAt(target string, cfg config.Config) func(context.Context) (drive.Endpoint, error) {
	target = strings.TrimRight(target, "/")
	wasDev := false
	return func(context.Context) (drive.Endpoint, error) {
		if dev, found := devstack.Find(cfg.DataDir); found && dev.URL == strings.Replace(target, "//localhost:", "//127.0.0.1:", 1) {
			wasDev = true
			return drive.Endpoint{URL: dev.URL, Token: dev.Token, Local: true}, nil
		}
		switch {
		case wasDev:
			return drive.Endpoint{}, drive.ErrAway
		case cfg.APIToken == "":
			return drive.Endpoint{}, errors.New("--url needs that server's API_TOKEN, in the environment or in --env-file")
		}
		return drive.Endpoint{URL: target, Token: cfg.APIToken}, nil
	}
}
