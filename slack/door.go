package slack

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
	"github.com/sark/sark/jobs"
)

const refusal = "You are not allowed to use this bot here. Whoever runs it can add you to ALLOWED_USERS, or the channel to ALLOWED_CHANNELS."

// A Door takes Slack's events and clicks, stores them, and then turns them into sark's verbs.
type Door struct {
	config Config
	client *Client
	jobs   *jobs.Service
	inbox  *jobs.Events
	log    *slog.Logger
	link   socketLink
	// open is closed once the routes may store events.
	open chan struct{}
	// largePayloads has a token for each large body that is being read.
	largePayloads chan struct{}
}

// NewDoor returns a Door. Its routes store events, and Run works them.
func NewDoor(client *Client, service *jobs.Service, log *slog.Logger) *Door {
	return &Door{
		config: client.config, client: client, jobs: service, inbox: jobs.NewEvents(service), log: log,
		open: make(chan struct{}), largePayloads: make(chan struct{}, maxLargePayloads),
	}
}

// Run works events, and keeps Socket Mode connected if that is selected, until ctx is done.
func (d *Door) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { d.inbox.Run(ctx, d.handle) })
	running.Go(func() {
		if _, err := d.client.identity(ctx); err != nil && ctx.Err() == nil {
			d.log.ErrorContext(ctx, "Slack does not answer to SLACK_BOT_TOKEN", "error", err)
		}
	})
	if d.config.AppToken != "" {
		d.listen(ctx)
		return
	}
	defer close(d.open)
	for err := d.noteGap(ctx, slackRetries); err != nil && clock.Sleep(ctx, time.Second); err = d.noteGap(ctx, slackRetries) {
		d.log.WarnContext(ctx, "looking for a gap in Slack's events failed", "error", err)
	}
}

// A request is a task that is being worked.
type request struct {
	task
	event *jobs.Event
	self  *slackgo.AuthTestResponse
	// place is the thread, once that is known.
	place domain.Place
}

func (d *Door) handle(ctx context.Context, e *jobs.Event) (err error) {
	r := &request{event: e}
	if err := decode(e.Payload, &r.task); err != nil {
		return err
	}
	if r.self, err = d.client.identity(ctx); err != nil {
		// Even a refused token may be mended, and the event is then still wanted.
		return domain.Errorf(domain.Unavailable, "sark does not know who it is in Slack.").Because(err)
	}
	r.place = domain.Place{Team: r.self.TeamID, TeamName: r.self.Team, Channel: r.Channel, ThreadTS: r.Root}
	switch {
	case r.Gap != nil:
		return d.catchUp(ctx, r)
	case r.Missed != "":
		return d.readMissed(ctx, r)
	case r.Message != nil:
		return d.hear(ctx, r)
	default:
		return d.control(ctx, r)
	}
}

// hear deals with a message. For a known sender it calls Slack only for names and files that are new.
func (d *Door) hear(ctx context.Context, r *request) error {
	m := r.Message
	r.User, r.place.ThreadTS = m.User, m.root()
	if !r.Addressed && r.Control == "" {
		if _, err := d.thread(ctx, r); errors.Is(err, jobs.ErrNoThread) {
			return nil
		}
	}
	// The channel's name is only nice to have, so nothing waits for it.
	if r.Addressed && d.config.Allowlist.Names(m.User, r.Channel) {
		go d.client.name(context.WithoutCancel(ctx), r.Channel)
	}
	sender, err := d.client.sender(ctx, r.self, m)
	if domain.Passing(err) {
		return err
	}
	allowed := !m.fromBot() && err == nil && d.config.Allowlist.Allows(sender, r.Channel)
	switch {
	case allowed && r.Control != "":
		return d.stopWord(ctx, r)
	case r.Addressed && err != nil:
		d.tell(ctx, r, "sark could not check who you are. "+domain.Classify(err).Message)
	case r.Addressed && !allowed && !sender.Bot:
		d.tell(ctx, r, refusal)
	}
	if err != nil || !allowed && !d.config.Allowlist.Hears(sender) {
		return err
	}
	heard := d.client.transcribe(ctx, r.self, r.Channel, m, sender.Person, d.client.reader(ctx, r.self, m))
	if heard.Text == "" && len(heard.Attachments) == 0 {
		heard.Text = "@" + r.self.User // A bare mention points at what was said before it.
	}
	_, others := addressees(m.Text, r.self.UserID)
	r.place.ChannelName = d.client.channels.peek(r.Channel)
	err = d.jobs.Hear(ctx, r.event, jobs.Heard{Place: r.place, Message: heard, Asks: allowed && r.Addressed, MayAsk: allowed && !others})
	if domain.CodeOf(err) == domain.Conflict {
		d.tell(ctx, r, "That message was not run. "+domain.Classify(err).Message)
	}
	return err
}

// tell shows the request's user a private line. It is a courtesy, so a failure is only logged.
func (d *Door) tell(ctx context.Context, r *request, text string) {
	if err := d.whisper(ctx, r, render(text, false)); err != nil {
		d.log.WarnContext(ctx, "a private notice was not shown", "error", err)
	}
}

func (d *Door) whisper(ctx context.Context, r *request, c content) error {
	options := []slackgo.MsgOption{c.option()}
	// Slack shows no private message in a thread that has no replies.
	if root := r.place.ThreadTS; root != "" && (r.Message == nil || r.Message.TS != root) {
		options = append(options, slackgo.MsgOptionTS(root))
	}
	return d.client.call(ctx, "chat.postEphemeral", readTimeout, func(ctx context.Context) error {
		_, err := d.client.api.PostEphemeralContext(ctx, r.Channel, r.User, options...)
		return err
	})
}
