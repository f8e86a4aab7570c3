package slack

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
)

// errorCodes groups Slack's error codes by what to do about them.
var errorCodes = []struct {
	code    domain.Code
	message string
	names   string
}{
	{domain.Unavailable, "Slack is unavailable.", "service_unavailable request_timeout team_added_to_org org_login_required external_channel_migrating"},
	{domain.Unsure, "Slack had an internal error.", "internal_error fatal_error"},
	{domain.Conflict, "Slack has that already.", "already_reacted no_reaction"},
	{domain.NotFound, "Slack no longer has that.", "message_not_found cant_update_message edit_window_closed user_not_found user_not_visible " +
		"user_not_in_channel file_not_found file_deleted"},
	{domain.Permanent, "The Slack channel is archived.", "is_archived"},
	{domain.Permanent, "sark is not in the Slack channel, or the channel is gone. Invite it again.", "channel_not_found not_in_channel"},
	{domain.Permanent, "The Slack thread is gone or takes no replies.", "thread_not_found cannot_reply_to_message"},
	{domain.Permanent, "The Slack workspace does not let sark post here.", "restricted_action messages_tab_disabled ekm_access_denied message_limit_exceeded"},
	{domain.Unauthorized, "Slack refuses sark's token. Run `sark doctor`.", "invalid_auth not_authed token_revoked token_expired account_inactive not_allowed_token_type"},
	{domain.Unauthorized, "The Slack app lacks a permission. Run `sark doctor`.", "missing_scope"},
}

// classify gives an error from slack-go its domain code. Beyond the codes that any call can have:
//   - Unavailable with a RetryAfter: a rate limit.
//   - Permanent: the destination is closed. Unauthorized: the token cannot do this anywhere.
//   - Invalid: Slack will not take this content. NotFound: what the call names is gone. Conflict: it was done before.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if _, done := errors.AsType[*domain.Error](err); done {
		return err
	}
	if limited, ok := errors.AsType[*slackgo.RateLimitedError](err); ok {
		return rateLimited(max(limited.RetryAfter, time.Second)).Because(err)
	}
	if refusal, ok := errors.AsType[slackgo.SlackErrorResponse](err); ok {
		return named(refusal.Err, err)
	}
	if status, ok := errors.AsType[slackgo.StatusCodeError](err); ok && status.Code < http.StatusInternalServerError {
		switch status.Code {
		case http.StatusTooManyRequests:
			return named("ratelimited", err)
		case http.StatusRequestEntityTooLarge:
			return named("msg_too_long", err)
		}
		return named("service_unavailable", err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return named("service_unavailable", err)
	}
	return domain.Errorf(domain.Unsure, "Slack did not answer.").Because(err)
}

func rateLimited(wait time.Duration) *domain.Error {
	return domain.Errorf(domain.Unavailable, "Slack is limiting sark's calls.").After(wait)
}

func named(name string, cause error) error {
	if name == "ratelimited" || name == "rate_limited" {
		return rateLimited(time.Second).Because(cause)
	}
	if strings.HasPrefix(name, "restricted_action") {
		name = "restricted_action"
	}
	for _, group := range errorCodes {
		if slices.Contains(strings.Fields(group.names), name) {
			return domain.Errorf(group.code, "%s", group.message).Because(cause)
		}
	}
	return domain.Errorf(domain.Invalid, "Slack would not take that.").Because(cause)
}
