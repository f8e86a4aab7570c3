package slack

import (
	"cmp"
	"context"
	"slices"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
)

// The metadata types of sark's own messages.
const (
	postEvent   = "sark_post"
	statusEvent = "sark_status"
)

const (
	// headStart is how much sooner than a status message an answer may use a budget that was spent.
	headStart = time.Second
	// clockSkew is how far Slack's clock may be behind ours.
	clockSkew = 5 * time.Minute
)

// Split divides a post into the Markdown of its messages. With attach, the whole must follow as a file.
func (c *Client) Split(markdown string) (parts []string, attach bool) { return compose(markdown) }

// Send shows a post, or with its TS set, changes it. It returns the message's ts.
func (c *Client) Send(ctx context.Context, place domain.Place, post domain.Post) (ts string, err error) {
	if err := domain.CheckLease(ctx); err != nil {
		return "", err
	}
	if post.File != "" {
		return c.share(ctx, place, post.File, post.Text)
	}
	budget, event := "chat.postMessage "+place.Channel, postEvent
	var options []slackgo.MsgOption
	switch {
	case post.TS != "":
		budget, options = "chat.update", append(options, slackgo.MsgOptionUpdate(post.TS))
	case post.Broadcast:
		options = append(options, slackgo.MsgOptionTS(place.ThreadTS), slackgo.MsgOptionBroadcast())
	case place.ThreadTS != "":
		options = append(options, slackgo.MsgOptionTS(place.ThreadTS))
	}
	if post.Status == nil {
		options = append(options, render(post.Text, post.TS != "").withQuestion(post.Question).option())
	} else if wait := c.pause(budget) + headStart; wait > 0 {
		return "", rateLimited(wait)
	} else {
		// A status waits out an answer's limit, but an answer takes its own chance after a status's.
		budget, event, options = budget+" status", statusEvent, append(options, renderStatus(post.Status).option())
	}
	options = append(options, slackgo.MsgOptionMetadata(slackgo.SlackMetadata{EventType: event, EventPayload: map[string]any{"key": post.Key}}))
	err = c.call(ctx, budget, writeTimeout, func(ctx context.Context) error {
		if _, ts, _, err = c.api.SendMessageContext(ctx, place.Channel, options...); err == nil && ts == "" {
			return slackgo.SlackErrorResponse{Err: "internal_error"} // slack-go takes a refusal with no code for success.
		}
		return err
	})
	return cmp.Or(ts, post.TS), err
}

// Find returns the ts of the message that an earlier Send of post made, or "".
func (c *Client) Find(ctx context.Context, place domain.Place, post domain.Post) (ts string, err error) {
	self, err := c.identity(ctx)
	if err != nil {
		return "", err
	}
	err = c.each(ctx, place, tsOf(post.Since.Add(-clockSkew)), "", func(m *message) {
		shares := post.File != "" && slices.ContainsFunc(m.Files, func(f file) bool { return f.ID == post.File })
		if (m.User == self.UserID || m.BotID == self.BotID) && (shares || m.Metadata.Payload.Key == post.Key) {
			ts = m.TS
		}
	})
	if ts != "" {
		return ts, nil
	}
	return "", err
}

// Delete removes one of sark's messages.
func (c *Client) Delete(ctx context.Context, place domain.Place, ts string) error {
	if err := domain.CheckLease(ctx); err != nil {
		return err
	}
	return c.call(ctx, "chat.delete", readTimeout, func(ctx context.Context) error {
		_, _, err := c.api.DeleteMessageContext(ctx, place.Channel, ts)
		return err
	})
}

// React puts an emoji on a message, or takes it off.
func (c *Client) React(ctx context.Context, place domain.Place, ts, emoji string, on bool) error {
	if err := domain.CheckLease(ctx); err != nil {
		return err
	}
	method, react := "reactions.remove", c.api.RemoveReactionContext
	if on {
		method, react = "reactions.add", c.api.AddReactionContext
	}
	return c.call(ctx, method, readTimeout, func(ctx context.Context) error {
		return react(ctx, emoji, slackgo.NewRefToMessage(place.Channel, ts))
	})
}
