package agent

import (
	"regexp"

	"github.com/sark/sark/box"
)

// placeholderKey satisfies an agent that wants a key. The gateway replaces it.
const placeholderKey = "added-by-the-gateway"

// holdSeconds keeps an agent from giving up on a call that the runner holds while sark is away.
const holdSeconds = 3600

var sessionID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// A cliLog is what an adapter has learnt from its agent's log.
type cliLog struct {
	// began is set once the agent has opened its session, and finished once it has reported success.
	began, finished bool
	// problem is the agent's own account of why it failed.
	problem string
}

// runCLI runs an agent that takes its prompt on stdin and logs JSON lines, which read notes in log.
func runCLI(t *turn, name string, p process, log *cliLog, read func(line []byte)) error {
	if t.Conversation != "" && !sessionID.MatchString(t.Conversation) {
		return box.ErrNoConversation
	}
	stderr := &excerpt{headSize: maxErrorChars / 3, tailSize: maxErrorChars / 3}
	p.stdin, p.stdout, p.stderr = t.Text, &lines{each: read}, stderr
	code, err := t.children.run(t.ctx, p)
	switch {
	case err != nil:
		return err
	case log.finished && log.problem == "":
		return nil
	case !log.began && t.Conversation != "":
		// No work was done. If the session was not to blame, a fresh one fails too and says why.
		return box.ErrNoConversation
	case log.problem != "":
		return failf("%s failed: %s", name, log.problem)
	default:
		return failf("%s exited with status %d before it finished. %s", name, code, stderr)
	}
}
