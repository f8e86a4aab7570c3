package chaos

import (
	"maps"
	"slices"
	"sync"
)

// outsideCalls are all that a replica makes or takes for a thread in Slack.
var outsideCalls = []string{
	opEvent, opTool,

	opCatalog, opCreate, opResume, opPrompt, opEvents, opMarker,
	"Boat GET /sandboxes",
	"Boat GET /sandboxes/*",
	"Boat GET /sandboxes/*/conversations",
	"Boat GET /sandboxes/*/files",
	"Boat GET /sandboxes/*/files (upload)",
	"Boat GET /sandboxes/*/prompts/*",
	"Boat POST /sandboxes/*/commands",
	"Boat POST /sandboxes/*/desktop",
	"Boat POST /sandboxes/*/fork",
	"Boat POST /sandboxes/*/interrupt",
	"Boat POST /sandboxes/*/stop",
	"Boat PUT /sandboxes/*/files",
	"Boat PUT /sandboxes/*/files (attachment)",

	opPost, opAnswer, opPost + " (fork)", opStatus,
	"Slack auth.test",
	"Slack chat.delete",
	"Slack chat.postEphemeral",
	"Slack chat.update",
	"Slack chat.update (status)",
	"Slack conversations.history",
	"Slack conversations.info",
	"Slack conversations.replies",
	"Slack download",
	"Slack files.completeUploadExternal",
	"Slack files.getUploadURLExternal",
	"Slack files.info",
	"Slack reactions.add",
	"Slack reactions.remove",
	"Slack upload",
	"Slack users.info",
}

// traps say how many more times a replica is to be struck at each side of each call.
type traps struct {
	mu   sync.Mutex
	left map[string]int
	// unlisted are calls that were seen, and have no trap.
	unlisted map[string]bool
}

// spring strikes if the trap is still set. strike reports false if it found nobody to strike.
func (p *traps) spring(side string, c *call, strike func(*call) bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := side + " " + c.op
	left, listed := p.left[name]
	if !listed && c.op != opEcho {
		p.unlisted[c.op] = true
	}
	if left == 0 || !strike(c) {
		return false
	}
	p.left[name]--
	return true
}

func (p *traps) set() (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, left := range p.left {
		if left > 0 {
			names = append(names, name)
		}
	}
	return names
}

// crashes kills a replica just before each call takes effect, and again just after, before it hears so.
func crashes(l *lab) {
	times := sized(1, 3)
	p := &traps{left: map[string]int{}, unlisted: map[string]bool{}}
	for _, op := range outsideCalls {
		p.left["before "+op], p.left["after "+op] = times, times
	}
	kill := func(c *call) bool {
		if c.replica != nil {
			return c.replica.kill(c.life, 0)
		}
		for _, r := range l.replicas {
			r.kill(r.current(), 0)
		}
		return true
	}
	l.wire.meddle(func(c *call) { c.heard = !p.spring("before", c, kill) && c.send() && !p.spring("after", c, kill) })

	const maxRounds = 20
	for round := 0; len(p.set()) > 0; round++ {
		if round == maxRounds {
			l.t.Errorf("no replica was killed %q", p.set())
			break
		}
		// An upload has the most calls, and is given up if one of the first is struck.
		for _, a := range append(slices.Repeat([]act{upload}, 3), acts...) {
			t := l.newThread()
			l.people.Go(func() { a.do(t); t.finish() })
		}
		l.people.Wait()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unlisted) > 0 {
		l.t.Errorf("outsideCalls lacks %q", slices.Sorted(maps.Keys(p.unlisted)))
	}
	l.print("In `crashes`, %d kills fell on both sides of %d kinds of call.", times*len(p.left), len(outsideCalls))
}
