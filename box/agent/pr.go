package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"strings"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/box/github"
)

// PullSubcommand is the first argument with which an agent opens or updates a pull request.
const PullSubcommand = "pr"

// maxBodyChars leaves room, under GitHub's 65,536, for the line that names the requester.
const maxBodyChars = 64_000

// pullMain is `sark pr`, and returns an exit code.
func pullMain(args []string) int {
	var p github.Proposal
	flags := flag.NewFlagSet("sark pr", flag.ExitOnError)
	flags.StringVar(&p.Title, "title", "", "the title, which a new pull request needs")
	flags.StringVar(&p.Body, "body", "", "the description, in Markdown")
	flags.StringVar(&p.Base, "base", "", "the branch to merge into, if not the default one")
	file := flags.String("body-file", "", "a file that holds the description, or - for standard input")
	_ = flags.Parse(args)
	err := errors.New("it takes no arguments but --title, --body, --body-file and --base")
	if flags.NArg() == 0 {
		err = propose(context.Background(), p, *file)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sark pr:", err)
		return 1
	}
	return 0
}

func propose(ctx context.Context, p github.Proposal, bodyFile string) (err error) {
	if _, err := os.Stat(path.Join(SocketDir, GitConfigFile)); err != nil {
		return errors.New("this command is for an agent, in a sandbox whose profile has repositories")
	}
	if bodyFile == "-" {
		bodyFile = "/dev/stdin"
	}
	if bodyFile != "" {
		body, err := os.ReadFile(bodyFile) //nolint:gosec // This runs inside the sandbox.
		if err != nil {
			return err
		}
		p.Body = string(body)
	}
	if len([]rune(p.Body)) > maxBodyChars {
		return fmt.Errorf("the description is over %d characters", maxBodyChars)
	}
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "git", args...) //nolint:gosec // This runs inside the sandbox.
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		return strings.TrimSpace(string(out)), err
	}
	// get-url gives the address as GitConfig rewrites it.
	origin, err := git("remote", "get-url", "origin")
	if err != nil || !strings.HasPrefix(origin, gatewayURL+gateway.GitPath) {
		return errors.New("run this inside one of the thread's repositories")
	}
	if p.Branch, err = git("symbolic-ref", "--short", "HEAD"); err != nil {
		return errors.New("check out the thread's branch first")
	}
	if _, err := git("push", "--quiet", "--set-upstream", "origin", "HEAD"); err != nil {
		return errors.New("the push failed, so no pull request was changed")
	}
	if changes, _ := git("status", "--porcelain"); changes != "" {
		fmt.Fprintln(os.Stderr, "sark pr: some changes are not committed, and so are not in the pull request")
	}
	return sendProposal(ctx, strings.TrimSuffix(origin, "/")+"/"+gateway.PullRoute, p)
}

func sendProposal(ctx context.Context, url string, p github.Proposal) error {
	content, _ := json.Marshal(p)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(content))
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("sark did not answer, and it is safe to run this again: %w", err)
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(text)))
	}
	_, _ = os.Stdout.Write(text)
	return err
}
