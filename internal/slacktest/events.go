package slacktest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// ackWindow is how long Slack waits for an acknowledgement.
	ackWindow = 3 * time.Second
	// Slack's retries span six minutes. These come sooner and more often, to outlast a restart in a test.
	retryEvery, retryFor = 100 * time.Millisecond, 60 * time.Second
)

// DeliverTo sends events and clicks to the sark at this base URL. Without it they go over Socket Mode.
func (s *Server) DeliverTo(baseURL string) { s.locked(func() { s.target = baseURL }) }

// Deliver sends an event under a new event id, and retries until it is acknowledged.
func (s *Server) Deliver(event Object) { s.Redeliver(event, 0) }

// Redeliver is Deliver from the given retry on, as if the attempts before it had been lost.
func (s *Server) Redeliver(event Object, retry int) {
	payload := callback(event)
	for deadline := time.Now().Add(retryFor); !s.attempt(payload, retry) && s.sleep(retryEvery); retry = min(retry+1, 3) {
		if time.Now().After(deadline) {
			s.tb.Errorf("slacktest: never acknowledged: %.300s", encode(event))
			return
		}
	}
}

func callback(event Object) Object {
	return Object{
		"type": "event_callback", "team_id": Team, "api_app_id": "A0APP", "event_id": "Ev" + rand.Text(), "event_time": time.Now().Unix(),
		"event": event, "authorizations": []Object{{"team_id": Team, "user_id": BotUser, "is_bot": true}},
	}
}

// event is m as an event of the given type. The caller holds the lock.
func (s *Server) event(kind string, m *Message) Object {
	event := s.view(m, true)
	event["type"], event["channel"], event["event_ts"] = kind, m.Channel, m.TS
	if kind == "message" {
		if event["channel_type"] = "channel"; strings.HasPrefix(m.Channel, "D") {
			event["channel_type"] = "im"
		}
	}
	return event
}

func (s *Server) reaction(user, emoji string, m Message) Object {
	item := Object{"type": "message", "channel": m.Channel, "ts": m.TS}
	return Object{"type": "reaction_added", "user": user, "reaction": emoji, "item": item, "item_user": m.User, "event_ts": s.nextTS()}
}

// attempt sends an event or a click once, and reports whether it was acknowledged in time.
func (s *Server) attempt(payload Object, retry int) bool {
	var target string
	s.locked(func() { target = s.target })
	if target == "" {
		return s.push(payload, retry)
	}
	path, contentType, body := "/slack/events", "application/json", encode(payload)
	if payload["type"] == "block_actions" {
		path, contentType, body = "/slack/interactive", "application/x-www-form-urlencoded", []byte("payload="+url.QueryEscape(string(body)))
	}
	request := SignedRequest(target+path, body, time.Now())
	request.Header.Set("Content-Type", contentType)
	if retry > 0 {
		request.Header.Set("X-Slack-Retry-Num", fmt.Sprint(retry))
		request.Header.Set("X-Slack-Retry-Reason", "http_error")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode/100 == 2
}

// SignedRequest returns a POST that is signed as Slack would sign it at the given time.
func SignedRequest(target string, body []byte, at time.Time) *http.Request {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		panic(err)
	}
	mac := hmac.New(sha256.New, []byte(SigningSecret))
	_, _ = fmt.Fprintf(mac, "v0:%d:%s", at.Unix(), body)
	request.Header.Set("X-Slack-Request-Timestamp", fmt.Sprint(at.Unix()))
	request.Header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	return request
}
