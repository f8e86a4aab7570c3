package slack

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	slackgo "github.com/slack-go/slack"
	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/domain"
)

// pageSize is near the most that Slack allows, since each page is a call from a small budget.
const pageSize = "999"

// each visits the messages of a thread, or with no ThreadTS of a channel, that lie between two
// timestamps. Slack pages in either direction and may repeat the root, so they come in no order.
func (c *Client) each(ctx context.Context, place domain.Place, oldest, latest string, visit func(*message)) error {
	method, args := "conversations.history", url.Values{"channel": {place.Channel}, "limit": {pageSize}, "include_all_metadata": {"true"}}
	if place.ThreadTS != "" {
		method = "conversations.replies"
	}
	for cursor := ""; ; {
		for name, value := range map[string]string{"ts": place.ThreadTS, "oldest": oldest, "latest": latest, "cursor": cursor} {
			if value != "" {
				args.Set(name, value)
			}
		}
		var page struct {
			Messages []*message `json:"messages"`
			Next     struct {
				Cursor string `json:"next_cursor"`
			} `json:"response_metadata"`
		}
		if err := c.read(ctx, method, args, &page); err != nil {
			return err
		}
		for _, m := range page.Messages {
			if m != nil && m.TS > oldest && (latest == "" || m.TS < latest) {
				visit(m)
			}
		}
		if page.Next.Cursor == "" || page.Next.Cursor == cursor {
			return nil
		}
		cursor = page.Next.Cursor
	}
}

func inOrder(messages []*message) []*message {
	slices.SortFunc(messages, func(a, b *message) int { return cmp.Compare(a.TS, b.TS) })
	return slices.CompactFunc(messages, func(a, b *message) bool { return a.TS == b.TS })
}

// History returns a thread's first message and its newest ones before a timestamp, oldest first, less
// those of outsiders. With an error, it returns what it could read.
func (c *Client) History(ctx context.Context, place domain.Place, before string) ([]domain.Message, error) {
	self, err := c.identity(ctx)
	if err != nil {
		return nil, err
	}
	var messages []*message
	trim := func() {
		messages = inOrder(messages)
		messages = slices.Delete(messages, min(1, len(messages)), max(len(messages)-domain.MaxHistoryMessages+1, min(1, len(messages))))
	}
	err = c.each(ctx, place, "", before, func(m *message) {
		if m.spoken() && (m.User != self.UserID || m.Metadata.Type != statusEvent) {
			if messages = append(messages, m); len(messages) > 10*domain.MaxHistoryMessages {
				trim()
			}
		}
	})
	trim()

	read, history := c.reader(ctx, self, messages...), make([]domain.Message, len(messages))
	var group errgroup.Group
	group.SetLimit(lookups)
	for i, m := range messages {
		group.Go(func() error {
			sender, err := c.sender(ctx, self, m)
			if err == nil && c.config.Allowlist.Hears(sender) {
				history[i] = c.transcribe(ctx, self, place.Channel, m, sender.Person, read)
			}
			return err
		})
	}
	err = cmp.Or(err, group.Wait())
	return slices.DeleteFunc(history, func(m domain.Message) bool { return m.SlackTS == "" }), err
}

// sender says who wrote m. A webhook or a workflow has no account to look up.
func (c *Client) sender(ctx context.Context, self *slackgo.AuthTestResponse, m *message) (domain.Actor, error) {
	if m.User != "" {
		actor, err := c.actor(ctx, m.User)
		if domain.CodeOf(err) == domain.NotFound {
			return domain.Actor{Person: domain.Person{ID: m.User}}, nil
		}
		return actor, err
	}
	name := domain.Line(domain.Clean(cmp.Or(m.Username, m.Bot.Name)), domain.MaxNameChars)
	team := cmp.Or(m.Team, m.Bot.Team, self.TeamID)
	return domain.Actor{Person: domain.Person{ID: m.BotID, Name: name}, Bot: true, Home: team == self.TeamID || team == self.EnterpriseID}, nil
}

// transcribe turns a Slack message into one for the transcript.
func (c *Client) transcribe(ctx context.Context, self *slackgo.AuthTestResponse, channel string, m *message, from domain.Person, read reader) domain.Message {
	out := domain.Message{Text: domain.Clean(read.message(m, self.UserID)), CreatedAt: timeOf(m.TS)}
	out.Sender, out.SlackTS, out.Permalink = from, m.TS, permalink(self, channel, m.root(), m.TS)
	for _, f := range m.files() {
		out.Attachments = append(out.Attachments, c.attachment(ctx, f))
	}
	return out
}

// permalink is built here, since asking Slack for it would cost every message a round trip.
func permalink(self *slackgo.AuthTestResponse, channel, root, ts string) string {
	link := strings.TrimRight(self.URL, "/") + "/archives/" + channel + "/p" + strings.ReplaceAll(ts, ".", "")
	if root != ts {
		link += "?thread_ts=" + root + "&cid=" + channel
	}
	return link
}

func timeOf(ts string) time.Time {
	whole, fraction, _ := strings.Cut(ts, ".")
	seconds, _ := strconv.ParseInt(whole, 10, 64)
	micros, _ := strconv.ParseInt(fraction, 10, 64)
	return time.Unix(seconds, micros*int64(time.Microsecond))
}

func tsOf(t time.Time) string { return fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000) }
