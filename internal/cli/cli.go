// Package cli is sark's command line. Each command has a file, and a field in commands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/drive"
)

// Exit codes, besides 0.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitSignalled = 130
)

type commands struct {
	globals

	Drive   driveCommand   `cmd:"" help:"Send a message to a thread, and show the replies. It needs no set-up."`
	Dev     devCommand     `cmd:"" help:"Run the service on loopback, with its own Postgres and generated secrets."`
	Serve   serveCommand   `cmd:"" help:"Run the service."`
	Doctor  doctorCommand  `cmd:"" help:"Check the settings, database, sandboxes, agent, callback URL and Slack."`
	Threads threadsCommand `cmd:"" help:"List and inspect threads."`
	Usage   usageCommand   `cmd:"" help:"Sum tokens and cost by day, user and channel."`
	Pause   pauseCommand   `cmd:"" help:"Hold back all new turns. Messages are kept, and running turns finish."`
	Resume  resumeCommand  `cmd:"" help:"End a pause, and start the turns that waited."`
	Prune   pruneCommand   `cmd:"" help:"Destroy old threads for good, with their sandboxes' files."`
	Slack   slackCommand   `cmd:"" help:"Set up the Slack app."`
	OpenAPI openAPICommand `cmd:"" name:"openapi" help:"Print the HTTP API's OpenAPI description."`
}

// globals are the flags of every command. A command's Run may ask for them, and for a context.
type globals struct {
	EnvFile string           `placeholder:"FILE" help:"Read settings from this file too. The environment outranks it."`
	Version kong.VersionFlag `help:"Print the version."`
}

func (g *globals) settings() (config.Config, error) { return config.Load(os.Environ(), g.EnvFile) }

// Main runs the command that args name, and returns the exit code.
func Main(args []string) int {
	var all commands
	parser := kong.Must(&all, kong.Name("sark"), kong.Vars{"version": "sark " + app.Version(), "phases": phaseNames()},
		kong.Description("sark gives each Slack or API thread its own sandbox, and runs a coding agent in it."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(len(args), 1):], "--help")
	}
	command, err := parser.Parse(args)
	if !utf8.ValidString(strings.Join(args, " ")) { // the parser would quietly replace the bytes
		err = errors.New("an argument is not UTF-8 text")
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "sark: %s (see --help)\n", drive.Disarm(err.Error()))
		return exitUsage
	}

	// The first signal asks for an orderly end. A second one, no longer caught, ends the process.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, release := signal.NotifyContext(context.Background(), signals...)
	defer release()
	context.AfterFunc(ctx, release)

	command.BindTo(ctx, (*context.Context)(nil))
	switch err := command.Run(&all.globals); {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitSignalled
	default:
		fmt.Fprintln(os.Stderr, "sark:", strings.ReplaceAll(drive.Disarm(err.Error()), "\n", "\n      "))
		return exitFailed
	}
}
