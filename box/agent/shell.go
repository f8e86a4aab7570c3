package agent

import (
	"cmp"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/sark/sark/domain"
)

// What a post keeps of a command's output. Escaped and fenced, it still fits in an MCP request.
const (
	shellHeadBytes = 48 << 10
	shellTailBytes = 16 << 10
)

const shellHint = "This is sark's `shell` agent, which runs each message as a shell command: try `ls -la`. " +
	"For an agent that reads English, set `ANTHROPIC_API_KEY` and `BOX_PROVIDER=claude-code`."

var (
	// prose is three or more words with nothing of the shell about them.
	prose       = regexp.MustCompile(`^\s*(\pL[\pL\pN.,'’?!:]*\s+){2,}\pL[\pL\pN.,'’?!:]*\s*$`)
	syntaxError = regexp.MustCompile(`(?m)^(ba)?sh: .*([Ss]yntax error|unexpected EOF)`)
	backticks   = regexp.MustCompile("`{3,}")
)

// runShell runs every message, even after one has failed, and posts what each printed.
func runShell(t *turn) (err error) {
	t.joined(cmp.Or(t.Conversation, Shell))
	var unposted []string
	for i, command := range t.Messages {
		id := fmt.Sprint("command-", i)
		t.called(id, Shell, map[string]any{"command": command})
		text, failed := runCommand(t, domain.Clean(command))
		if t.ctx.Err() != nil {
			return t.ctx.Err()
		}
		if failed != nil {
			t.callFailed(id)
			err = failed
		}
		t.said(text)
		t.answer = text

		// A post that failed may have been stored, so it is not repeated. It becomes the answer, with all
		// that follows it, and sark posts that if it is missing.
		if len(unposted) > 0 || !post(t, fmt.Sprint("post-", i), text) {
			unposted = append(unposted, text)
			t.answer = strings.Join(unposted, "\n\n")
		}
	}
	return err
}

func post(t *turn, id, text string) bool {
	args := map[string]any{"text": text}
	t.called(id, domain.ToolPost, args)
	ok := callTool(t.ctx, domain.ToolPost, args)
	if !ok {
		t.callFailed(id)
	}
	return ok
}

// runCommand returns the Markdown that tells how a command went.
func runCommand(t *turn, command string) (string, error) {
	shell := "bash"
	if _, err := exec.LookPath(shell); err != nil {
		shell = "sh"
	}
	output := &excerpt{headSize: shellHeadBytes, tailSize: shellTailBytes}
	script := strings.ReplaceAll(command, "\r\n", "\n")
	code, err := t.children.run(t.ctx, process{args: []string{shell, "-c", "--", script}, stdout: output})
	if err != nil {
		return err.Error(), err
	}
	text := fence(output.String())
	if code == 0 {
		return text, nil
	}
	if code == 127 || prose.MatchString(command) || syntaxError.MatchString(text) {
		text += "\n" + shellHint
	}
	return text, failf("The command exited with status %d.", code)
}

// fence makes any bytes a Markdown code block that they cannot close.
func fence(output string) string {
	output = strings.TrimRight(domain.Clean(output), "\n")
	if strings.TrimSpace(output) == "" {
		return "_No output._"
	}
	ticks := len("```")
	for _, run := range backticks.FindAllString(output, -1) {
		ticks = max(ticks, len(run)+1)
	}
	bar := strings.Repeat("`", ticks)
	return bar + "\n" + output + "\n" + bar
}
