package chaos

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/internal/boattest"
)

// A call is one request on the wire. A meddler decides whether and when it is sent, and what its caller
// hears. If that is nothing, the connection is cut.
type call struct {
	op string
	// replica made the call or will get it, in this life.
	replica *replica
	life    int
	request *http.Request
	body    []byte
	target  string
	wire    *wire

	arrived, landed time.Time
	// overlapped is true for a prompt to a box that was busy.
	overlapped bool
	status     int
	header     http.Header
	reply      []byte
	heard      bool
}

var namePattern = regexp.MustCompile(`bx_\w+|\bC\d{5}\b|(ask|answer)-\d+`)

func (c *call) String() string {
	who := "unknown"
	if c.replica != nil {
		who = fmt.Sprintf(keyFormat, c.replica.number, c.life)
	}
	names := namePattern.FindAllString(c.request.URL.String()+" "+string(c.body[:min(len(c.body), 8<<10)]), -1)
	return fmt.Sprintf("%s %s %v: took %s, sent %t, heard %t, status %d", who, c.op, names, time.Since(c.arrived), !c.landed.IsZero(), c.heard, c.status)
}

func (c *call) has(text string) bool { return bytes.Contains(c.body, []byte(text)) }

// concerns reports whether the call names a thread's channel, or its box.
func (c *call) concerns(t *thread) bool {
	return c.has(t.Channel) || slices.ContainsFunc(t.lab.boat.Boxes(), func(x *boattest.Box) bool {
		return x.Env()["SLACK_CHANNEL"] == t.Channel && strings.Contains(c.request.URL.Path, x.ID)
	})
}

// pass is what happens to a call that meets no fault.
func (c *call) pass() { c.heard = c.send() }

// send has the call take effect, unless its caller has gone.
func (c *call) send() bool {
	w, r := c.wire, c.request
	// Once it has left, a caller's death no longer stops it.
	request, err := http.NewRequestWithContext(w.lab.ctx, r.Method, c.target+r.URL.RequestURI(), bytes.NewReader(c.body))
	if err != nil || r.Context().Err() != nil {
		return false
	}
	request.Header, request.GetBody = r.Header, nil
	if c.op == opPrompt {
		c.overlapped = w.lab.boat.Box(idPattern.FindString(r.URL.Path)).State() == "running"
	}
	sends := c.op == opPrompt || strings.HasPrefix(c.op, opPost)
	if sends {
		defer w.fly(c)()
	} else if c.op == opMarker || strings.HasPrefix(c.op, "Slack conversations.") {
		w.lab.await(w.caughtUp)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	c.status, c.header, c.landed = response.StatusCode, response.Header, time.Now()
	c.reply, err = io.ReadAll(response.Body)
	if sends && bytes.Contains(c.reply, []byte(`"ok":true`)) {
		sent := *c
		w.mu.Lock()
		defer w.mu.Unlock()
		w.sends = append(w.sends, &sent)
	}
	return err == nil
}

// refuse answers as a gateway in front of the service would.
func (c *call) refuse(status int) {
	c.status, c.header, c.reply, c.heard = status, http.Header{}, []byte(http.StatusText(status)), true
	if status == http.StatusTooManyRequests {
		c.header.Set("Retry-After", "1")
	}
}

// hang holds the call for a time, or until its caller gives up.
func (c *call) hang(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.request.Context().Done():
	}
}
