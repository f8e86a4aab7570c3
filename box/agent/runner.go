package agent

import (
	"context"
	"encoding/json"
	"net"
	"sync"
)

// A runner takes commands from the service, and keeps the latest run's events until the next run.
type runner struct {
	secret   string
	children *children

	mu     sync.Mutex
	run    string
	cancel context.CancelFunc
	// lines are the run's events, and sent is how many of them the present connection has had.
	lines [][]byte
	sent  int
	more  chan struct{}
}

func (r *runner) serve() error {
	for {
		conn, err := dialService(context.Background(), ControlSocket)
		if err != nil {
			return err
		}
		r.converse(conn)
	}
}

// converse obeys every command that arrived before it returns, so the next Hello tells the truth.
func (r *runner) converse(conn net.Conn) {
	more := make(chan struct{}, 1)
	r.mu.Lock()
	hello := Hello{Secret: r.secret, Run: r.run, Backlog: len(r.lines)}
	r.sent, r.more = 0, more
	r.mu.Unlock()

	over := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for err := json.NewEncoder(conn).Encode(hello); err == nil; {
			unsent := r.takeUnsent()
			_, err = unsent.WriteTo(conn)
			select {
			case <-more:
			case <-over:
				return
			}
		}
	})
	for commands := json.NewDecoder(conn); ; {
		var command Command
		if commands.Decode(&command) != nil {
			break
		}
		r.obey(command)
	}
	close(over)
	_ = conn.Close()
	writer.Wait()
}

func (r *runner) takeUnsent() net.Buffers {
	r.mu.Lock()
	defer r.mu.Unlock()
	unsent := append(net.Buffers{}, r.lines[r.sent:]...)
	r.sent = len(r.lines)
	return unsent
}

func (r *runner) obey(command Command) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case command.Start != nil:
		ctx, cancel := context.WithCancel(context.Background())
		r.run, r.cancel, r.lines, r.sent = command.Start.Run, cancel, nil, 0
		t := &turn{Task: *command.Start, children: r.children, send: r.send}
		go func() {
			defer cancel()
			t.take(ctx)
		}()
	case command.Interrupt == r.run && r.cancel != nil:
		r.cancel()
	}
}

func (r *runner) send(line []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
	select {
	case r.more <- struct{}{}:
	default:
	}
}
