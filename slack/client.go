// Package slack is sark's door to Slack, and its voice there. Door takes events and clicks in, over HTTP or
// Socket Mode; Client sends what jobs delivers, and reads what a turn needs.
package slack

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
)

const (
	// A write that times out leaves doubt, which is dear to resolve, so it gets longer than a read.
	writeTimeout    = 15 * time.Second
	readTimeout     = 5 * time.Second
	transferTimeout = 2 * time.Minute
	maxReplyBytes   = 64 << 20
)

// Config is what the settings say about Slack.
type Config struct {
	BotToken, SigningSecret string
	// AppToken selects Socket Mode.
	AppToken  string
	APIURL    string
	Allowlist domain.Allowlist
}

// A Client calls Slack's Web API. It never waits out a rate limit: while one lasts, calls under it fail
// at once with the time that is left.
type Client struct {
	config Config
	http   *http.Client
	api    *slackgo.Client

	identities cache[*slackgo.AuthTestResponse]
	actors     cache[domain.Actor]
	channels   cache[string]

	mu     sync.Mutex
	paused map[string]time.Time
}

// NewClient returns a Client. It calls nothing yet, so that sark can start while Slack is down.
func NewClient(config Config) *Client {
	config.APIURL = strings.TrimRight(config.APIURL, "/") + "/"
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	c := &Client{config: config, http: &http.Client{Transport: cappedReplies{transport}}, paused: map[string]time.Time{}}
	c.api = slackgo.New(config.BotToken,
		slackgo.OptionAPIURL(config.APIURL), slackgo.OptionHTTPClient(c.http), slackgo.OptionAppLevelToken(config.AppToken))
	return c
}

// cappedReplies bounds every reply, since slack-go reads all that it is sent.
type cappedReplies struct{ *http.Transport }

func (t cappedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

// call makes one request under a budget, which is a method's name, and classifies its error.
func (c *Client) call(ctx context.Context, budget string, timeout time.Duration, request func(context.Context) error) error {
	if wait := c.pause(budget); wait > 0 {
		return rateLimited(wait)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := classify(request(ctx))
	if limited, ok := errors.AsType[*domain.Error](err); ok && limited.RetryAfter > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.paused[budget] = time.Now().Add(limited.RetryAfter)
	}
	return err
}

// pause is how long a budget stays spent. It is negative once that is over.
func (c *Client) pause(budget string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(time.Until(c.paused[budget]), -time.Hour)
}

// read calls a method whose reply must be decoded into our own structs.
func (c *Client) read(ctx context.Context, method string, args url.Values, into any) error {
	return c.call(ctx, method, readTimeout, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.config.APIURL+method, strings.NewReader(args.Encode()))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Authorization", "Bearer "+c.config.BotToken)
		response, err := c.http.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		var outcome slackgo.SlackResponse
		switch {
		case response.StatusCode == http.StatusTooManyRequests:
			seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
			return &slackgo.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
		case response.StatusCode != http.StatusOK:
			return slackgo.StatusCodeError{Code: response.StatusCode, Status: response.Status}
		}
		if err := errors.Join(err, decode(body, &outcome)); err != nil {
			return err
		}
		if !outcome.Ok {
			return slackgo.SlackErrorResponse{Err: outcome.Error}
		}
		return decode(body, into)
	})
}
