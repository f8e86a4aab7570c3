package boat

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sark/sark/domain"
)

// A refusal is an error reply from Boat or from something in front of it. It is the Cause of a domain.Error.
type refusal struct {
	call   string
	status int
	// code is "" when the reply has no envelope. It lacks the prefix that Boat spells in three ways.
	code       string
	retryAfter time.Duration
	body       string
}

var (
	codePrefix = regexp.MustCompile(`^(sandbox|boat|box)_`)
	plainCode  = regexp.MustCompile(`^[a-z0-9_]{1,64}$`)
)

const maxRetryAfter = time.Hour

func parseRefusal(r request, reply *http.Response, body []byte) refusal {
	doc := gjson.ParseBytes(body)
	refused := refusal{call: r.method + " " + r.route(), status: reply.StatusCode, body: domain.Line(domain.Clean(string(body)), 500)}
	if code := strings.ToLower(cmp.Or(doc.Get("code").Str, doc.Get("error.code").Str)); plainCode.MatchString(code) {
		refused.code = codePrefix.ReplaceAllString(code, "")
	}
	wait, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
	longest := float64(max(wait, 0))
	for _, place := range []string{"", "details.", "error.details."} {
		longest = max(longest, doc.Get(place+"retryAfterSeconds").Num, doc.Get(place+"retryAfter").Num)
	}
	refused.retryAfter = seconds(min(longest, maxRetryAfter.Seconds()))
	return refused
}

func (r refusal) Error() string { return fmt.Sprintf("%s: %d %s", r.call, r.status, r.body) }

// refusalIn returns the refusal behind err, or the zero one.
func refusalIn(err error) refusal {
	refused, _ := errors.AsType[refusal](err)
	return refused
}

// notFound is true only of Boat's own 404. One from a proxy must never pass for a lost box.
func (r refusal) notFound() bool { return r.status == http.StatusNotFound && r.code != "" }

func (r refusal) notRunning() bool {
	return r.code == "not_promptable" || r.code == "not_ready" || r.code == "machine_not_running"
}

// passing lists the refusals that mend themselves, and the wait to use when Boat names none.
var passing = map[string]struct {
	message string
	wait    time.Duration
}{
	"rate_limited":            {"Boat's limit on sandbox starts is used up for now.", 10 * time.Second},
	"daily_limit_reached":     {"Boat's limit on sandbox starts is used up for today.", 10 * time.Minute},
	"limit_reached":           {"The Boat account has as many sandboxes running as its plan allows.", 30 * time.Second},
	"member_limit_reached":    {"The Boat account has as many sandboxes running as its team allows.", 30 * time.Second},
	"no_ready_machine":        {"Boat has no machine free.", 5 * time.Second},
	"out_of_capacity":         {"Boat has no machine free.", 2 * time.Minute},
	"idempotency_in_progress": {"Boat is still starting the sandbox.", 3 * time.Second},
	"starting":                {"Boat is still starting the sandbox.", time.Second},
	"securing":                {"Boat is still starting the sandbox.", time.Second},
	"not_promptable":          {"The sandbox is not ready yet.", time.Second},
	"not_ready":               {"The sandbox is not ready yet.", time.Second},
	"machine_not_running":     {"The sandbox is not ready yet.", time.Second},
	"desktop_not_ready":       {"The sandbox's desktop is not ready yet.", time.Second},
	"stopping":                {"Boat is still stopping the sandbox.", 2 * time.Second},
	"save_in_progress":        {"Boat is still saving the snapshot.", 5 * time.Second},
	"resume_failed":           {"Boat failed to resume the sandbox.", 15 * time.Second},
	"fork_failed":             {"Boat failed to copy the sandbox.", 15 * time.Second},
}

// stubborn lists the passing refusals that may be the fault of one box's disk, and what to say when they
// have not passed. The box is not replaced, since its files may yet come back.
var stubborn = map[string]string{
	"resume_failed": "Boat keeps failing to resume this thread's sandbox. Re-run the turn to try again, or start a new thread to go on without its files.",
	"fork_failed":   "Boat keeps failing to copy the sandbox that this thread starts from.",
}

// stubbornTries take about two minutes.
const stubbornTries = 8

// lasting lists the refusals that only the operator can mend.
var lasting = map[string]string{
	"api_key_expired":             "The Boat API key has expired. The operator must create a new one and set BOX_API_KEY.",
	"trial_compute_limit_reached": "The Boat trial's hours are spent. The operator must choose a paid plan in the Boat dashboard.",
	"trial_auto_stop_required":    "A Boat trial keeps a sandbox for two hours at most. The operator must set BOX_TTL_SECONDS to 7200 or less.",
	"team_member_cap_reached":     "The Boat account has reached its spending cap. The operator must have the team's owner raise it.",
	"unknown_environment":         "Boat has no environment of that name. The operator must correct BOX_ENVIRONMENT.",
	"environment_forbidden":       "The Boat API key may not use that environment. The operator must change BOX_ENVIRONMENT or BOX_API_KEY.",
	"machine_class_plan_required": "The template needs a larger machine than the Boat plan has. The operator must change the plan or TEMPLATE_BOX_ID.",
}

// classify says what a refusal means, whatever the call.
func (b *Backend) classify(r request, refused refusal) error {
	permanent := func(format string, args ...any) error {
		return domain.Errorf(domain.Permanent, format, args...).Because(refused)
	}
	if known, ok := passing[refused.code]; ok {
		err := domain.Errorf(domain.Unavailable, "%s", known.message).After(cmp.Or(refused.retryAfter, known.wait)).Because(refused)
		if verdict, ok := stubborn[refused.code]; ok {
			return err.AtMost(stubbornTries, verdict)
		}
		return err
	}
	if message, ok := lasting[refused.code]; ok {
		return permanent("%s", message)
	}
	switch status := refused.status; {
	case refused.code == "provider_not_configured":
		prefix, _, _ := b.config.modelAccess()
		return permanent("The sandbox has no model credentials. The operator must set %s_API_KEY, or name a BOX_ENVIRONMENT that has them.", prefix)
	case status == http.StatusUnauthorized:
		return permanent("Boat does not accept the API key. The operator must set BOX_API_KEY to a valid one.")
	case status == http.StatusPaymentRequired:
		return permanent("The Boat account needs payment. The operator must settle its billing in the Boat dashboard.")
	case status == http.StatusForbidden && strings.HasPrefix(refused.code, "api_key_"):
		return permanent("The Boat API key may not do this. The operator must set BOX_API_KEY to a key with full access to sandboxes.")
	case status == http.StatusTooManyRequests:
		return domain.Errorf(domain.Unavailable, "Boat is limiting sark's requests.").After(cmp.Or(refused.retryAfter, 5*time.Second)).Because(refused)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return domain.Errorf(r.doubt(), "Boat is having trouble.").After(refused.retryAfter).Because(refused)
	case refused.code != "":
		return permanent("Boat refused the request (%s). The operator can find its reply in sark's log.", refused.code)
	case r.box != "" && r.path != "/fork" && status != http.StatusRequestEntityTooLarge:
		// This URL once made the box, so whatever answers now is a passing fault in front of Boat.
		return domain.Errorf(domain.Unavailable, "Something other than Boat answered (HTTP %d).", status).Because(refused)
	default:
		return permanent("Something other than Boat answered (HTTP %d). The operator must check BOX_BASE_URL, which is normally %s.", status, DefaultBaseURL)
	}
}
