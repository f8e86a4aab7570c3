package slacktest

import (
	"cmp"
	"crypto/rand"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

type socket struct {
	conn    *websocket.Conn
	writing sync.Mutex
}

func (c *socket) send(frame Object) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.conn.WriteJSON(frame)
}

func (s *Server) openConnection(Call) (Object, string) {
	return Object{"url": "ws" + strings.TrimPrefix(s.URL, "http") + "/socket?ticket=" + rand.Text()}, ""
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	c := &socket{conn: conn}
	_ = c.send(Object{"type": "hello", "num_connections": s.Sockets() + 1})
	s.locked(func() {
		s.sockets = append(s.sockets, c)
		period := cmp.Or(s.options.PingEvery, 5*time.Second)
		s.spawn(func() {
			for s.sleep(period) && conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(ackWindow)) == nil {
			}
			_ = conn.Close()
		})
	})
	for {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if conn.ReadJSON(&ack) != nil {
			break
		}
		s.locked(func() {
			if acked := s.acks[ack.ID]; acked != nil {
				close(acked)
				delete(s.acks, ack.ID)
			}
		})
	}
	_ = conn.Close()
	s.locked(func() { s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == c }) })
}

// push sends a payload down any one socket, and reports whether it was acknowledged in time.
func (s *Server) push(payload Object, retry int) bool {
	id, acked := rand.Text(), make(chan struct{})
	var c *socket
	s.locked(func() {
		if len(s.sockets) > 0 {
			c, s.acks[id] = s.sockets[mathrand.N(len(s.sockets))], acked
		}
	})
	kind := "events_api"
	if payload["type"] == "block_actions" {
		kind = "interactive"
	}
	if c == nil || c.send(Object{"envelope_id": id, "type": kind, "payload": payload, "retry_attempt": retry}) != nil {
		return false
	}
	select {
	case <-acked:
		return true
	case <-time.After(ackWindow):
	case <-s.done:
	}
	return false
}

// Sockets counts the open Socket Mode connections.
func (s *Server) Sockets() (n int) {
	s.locked(func() { n = len(s.sockets) })
	return n
}

// Disconnect asks every client to reconnect, for a reason such as "refresh_requested".
func (s *Server) Disconnect(reason string) {
	for _, c := range s.takeSockets() {
		_ = c.send(Object{"type": "disconnect", "reason": reason})
	}
}

// DropSockets cuts every connection without a word.
func (s *Server) DropSockets() {
	for _, c := range s.takeSockets() {
		_ = c.conn.Close()
	}
}

func (s *Server) takeSockets() (taken []*socket) {
	s.locked(func() { taken, s.sockets = s.sockets, nil })
	return taken
}
