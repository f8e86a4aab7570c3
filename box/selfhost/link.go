package selfhost

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

const (
	helloLimit = 2 * time.Second
	// aliveInterval paces the checks on a sandbox whose runner is not connected.
	aliveInterval = 50 * time.Millisecond
)

// A link is a runner's connection.
type link struct{ conn net.Conn }

func (l *link) send(command agent.Command) error {
	_ = l.conn.SetWriteDeadline(time.Now().Add(runnerLimit))
	err := json.NewEncoder(l.conn).Encode(command)
	if err != nil {
		_ = l.conn.Close()
	}
	return err
}

func (s *sandbox) accept(boot *boot, listener net.Listener) {
	for boot.ctx.Err() == nil {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(aliveInterval) // Out of descriptors, for now.
			continue
		}
		s.b.background.Go(func() {
			stop := context.AfterFunc(boot.ctx, func() { _ = conn.Close() })
			wasRunner := s.converse(boot, conn)
			stop()
			_ = conn.Close()
			if wasRunner && boot.ctx.Err() == nil {
				s.verify()
			}
		})
	}
}

// converse records a runner's events until it hangs up. The agent can dial too, but lacks the secret.
func (s *sandbox) converse(boot *boot, conn net.Conn) (wasRunner bool) {
	_ = conn.SetReadDeadline(time.Now().Add(helloLimit))
	reader := bufio.NewReader(conn)
	line, _ := reader.ReadSlice('\n')
	var hello agent.Hello
	if json.Unmarshal(line, &hello) != nil || hello.Secret == "" ||
		subtle.ConstantTimeCompare([]byte(hello.Secret), []byte(boot.Secret)) != 1 {
		return false
	}
	_ = conn.SetReadDeadline(time.Time{})

	l := &link{conn: conn}
	defer s.detach(l)
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, agent.MaxLineBytes)
	for read := 0; ; read++ {
		if read == hello.Backlog {
			s.attach(boot, l, hello.Run)
		}
		var event agent.Event
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &event) != nil {
			return true
		}
		s.hear(boot, event)
	}
}

func (s *sandbox) hear(from *boot, event agent.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if run := s.journal.open(); s.boot == from && run != nil && run.admits(event) {
		s.record(event)
	}
}

func (s *sandbox) attach(boot *boot, l *link, runnersRun string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.boot != boot {
		return
	}
	if run := s.journal.open(); run != nil && run.id != runnersRun {
		s.record(run.ending(agent.Event{Status: box.Failed, Error: "The prompt never reached the sandbox.", Unsent: true}))
	}
	s.link = l
	s.signal()
	select {
	case <-boot.ready:
	default:
		close(boot.ready)
	}
}

func (s *sandbox) detach(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == l {
		s.link = nil
		s.signal()
	}
}

// connect returns the link, once the runner is there. If it has died, or stays away, the box is
// archived. The caller holds busy.
func (s *sandbox) connect(ctx context.Context) (l *link, err error) {
	if s.boot == nil {
		return nil, box.ErrArchived
	}
	for start := time.Now(); time.Since(start) < runnerLimit; {
		brief, cancel := context.WithTimeout(ctx, aliveInterval)
		_ = s.await(brief, func() bool { l = s.link; return l != nil })
		cancel()
		if l != nil {
			return l, nil
		}
		alive, err := s.b.config.Engine.Alive(ctx, s.Place)
		if err = errors.Join(err, ctx.Err(), s.b.ctx.Err()); err != nil {
			return nil, domain.Errorf(domain.Unavailable, "The sandbox did not answer.").Because(err)
		}
		if !alive {
			break
		}
	}
	s.b.config.Logger.Warn("a sandbox's runner is gone, so its box is now archived", "box", s.ID)
	if err := s.stop(ctx, box.Failed); err != nil {
		return nil, err
	}
	return nil, box.ErrArchived
}

// running reports whether the box is active. The caller holds busy.
func (s *sandbox) running(ctx context.Context) (bool, error) {
	_, err := s.connect(ctx)
	if errors.Is(err, box.ErrArchived) {
		return false, nil
	}
	return err == nil, err
}

// verify notices a dead sandbox without waiting for a call to find it out.
func (s *sandbox) verify() {
	if s.hold(s.b.ctx) == nil {
		defer s.release()
		_, _ = s.connect(s.b.ctx)
	}
}
