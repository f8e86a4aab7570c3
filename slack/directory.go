package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	slackgo "github.com/slack-go/slack"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/sark/sark/domain"
)

const (
	// An entry that is older than freshFor is still used, and renewed behind the caller's back, so that
	// a follow-up waits for no lookup. One that is older than usableFor is not.
	freshFor, usableFor = 5 * time.Minute, time.Hour
	maxCached           = 20_000
	// nameWait is how long a message waits for names that it can do without.
	nameWait = time.Second
	maxNames = 100
	lookups  = 8
)

type cache[V any] struct {
	flights singleflight.Group
	mu      sync.Mutex
	entries map[string]cached[V]
}

type cached[V any] struct {
	value V
	at    time.Time
}

func (c *cache[V]) get(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	c.mu.Lock()
	entry := c.entries[key]
	c.mu.Unlock()
	if time.Since(entry.at) < freshFor {
		return entry.value, nil
	}
	flight := c.flights.DoChan(key, func() (any, error) {
		value, err := load(context.WithoutCancel(ctx))
		if err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.entries == nil || len(c.entries) >= maxCached {
				c.entries = map[string]cached[V]{}
			}
			c.entries[key] = cached[V]{value, time.Now()}
		}
		return value, err
	})
	if time.Since(entry.at) < usableFor {
		return entry.value, nil
	}
	var none V
	select {
	case result := <-flight:
		value, _ := result.Val.(V)
		return value, result.Err
	case <-ctx.Done():
		return none, classify(ctx.Err())
	}
}

// peek returns what is there already, however old.
func (c *cache[V]) peek(key string) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key].value
}

// identity says who sark is in Slack.
func (c *Client) identity(ctx context.Context) (*slackgo.AuthTestResponse, error) {
	return c.identities.get(ctx, "", func(ctx context.Context) (self *slackgo.AuthTestResponse, err error) {
		err = c.call(ctx, "auth.test", readTimeout, func(ctx context.Context) error {
			self, err = c.api.AuthTestContext(ctx)
			return err
		})
		return self, err
	})
}

// actor asks Slack who a user is. Nothing in an event says so dependably.
func (c *Client) actor(ctx context.Context, id string) (domain.Actor, error) {
	return c.actors.get(ctx, id, func(ctx context.Context) (domain.Actor, error) {
		self, err := c.identity(ctx)
		if err != nil {
			return domain.Actor{}, err
		}
		var user *slackgo.User
		if err := c.call(ctx, "users.info", readTimeout, func(ctx context.Context) error {
			user, err = c.api.GetUserInfoContext(ctx, id)
			return err
		}); err != nil {
			return domain.Actor{}, err
		}
		name := cmp.Or(user.Profile.DisplayName, user.Profile.RealName, user.RealName, user.Name)
		teams := append([]string{user.TeamID, user.Enterprise.EnterpriseID}, user.Enterprise.Teams...)
		return domain.Actor{
			Person: domain.Person{ID: id, Name: domain.Line(domain.Clean(name), domain.MaxNameChars)},
			Teams:  teams,
			Home:   !user.IsStranger && slices.Contains(teams, self.TeamID),
			Guest:  user.IsRestricted || user.IsUltraRestricted,
			Bot:    user.IsBot,
		}, nil
	})
}

// name returns a user's or a channel's name, or "" if Slack does not give it in time.
func (c *Client) name(ctx context.Context, id string) string {
	ctx, cancel := context.WithTimeout(ctx, nameWait)
	defer cancel()
	switch {
	case strings.HasPrefix(id, "U"), strings.HasPrefix(id, "W"):
		actor, _ := c.actor(ctx, id)
		return actor.Name
	case isDM(id):
		return ""
	}
	name, _ := c.channels.get(ctx, id, func(ctx context.Context) (name string, err error) {
		err = c.call(ctx, "conversations.info", readTimeout, func(ctx context.Context) error {
			channel, err := c.api.GetConversationInfoContext(ctx, &slackgo.GetConversationInfoInput{ChannelID: id})
			if err == nil {
				name = domain.Clean(channel.Name)
			}
			return err
		})
		if !domain.Passing(err) {
			err = nil // A channel that we may not see has no name, and asking again will not change that.
		}
		return name, err
	})
	return name
}

func isDM(channel string) bool { return strings.HasPrefix(channel, "D") }

// reader looks up, side by side, every name that the messages need.
func (c *Client) reader(ctx context.Context, self *slackgo.AuthTestResponse, messages ...*message) reader {
	var ids []string
	collect := reader(func(id string) string {
		if id != self.UserID && len(ids) < maxNames && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		return ""
	})
	for _, m := range messages {
		collect.message(m, self.UserID)
	}
	ctx, cancel := context.WithTimeout(ctx, nameWait)
	defer cancel()
	names := make([]string, len(ids))
	var group errgroup.Group
	group.SetLimit(lookups)
	for i, id := range ids {
		group.Go(func() error { names[i] = c.name(ctx, id); return nil })
	}
	_ = group.Wait()
	return func(id string) string {
		if i := slices.Index(ids, id); i >= 0 {
			return names[i]
		} else if id == self.UserID {
			return self.User
		}
		return ""
	}
}
