package boat

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/domain"
)

const maxTrialTTL = 2 * time.Hour

type limits struct {
	CanStart                                      bool
	ActiveSandboxes, MaxActiveSandboxes           int
	BillingStatus, StartBlockedReason, AccessTier string
}

// Check only reads: it starts no sandbox, and so costs nothing.
func (b *Backend) Check(ctx context.Context) []domain.Finding {
	var account limits
	if err := b.send(ctx, request{method: http.MethodGet, path: "/limits"}, &account); err != nil {
		return []domain.Finding{failed("Boat", err), b.checkAgent()}
	}
	own := func(b *Backend) []domain.Finding { return []domain.Finding{b.checkTemplate(ctx), b.checkAgent()} }
	return slices.Concat([]domain.Finding{
		{Subject: "Boat", OK: true, Detail: b.config.BaseURL + " accepts the API key"},
		b.checkAccount(account),
	}, own(b), b.checkProfiles(own))
}

// failed splits a classified error's message into what happened and what to do.
func failed(subject string, err error) domain.Finding {
	detail, remedy, found := strings.Cut(domain.Classify(err).Message, " The operator must ")
	if !found {
		return domain.Finding{Subject: subject, Detail: err.Error(), Remedy: "Check BOX_BASE_URL and this machine's network, and try again."}
	}
	return domain.Finding{Subject: subject, Detail: detail, Remedy: strings.ToUpper(remedy[:1]) + remedy[1:]}
}

func (b *Backend) checkAccount(account limits) domain.Finding {
	f := domain.Finding{
		Subject: "Boat account",
		Detail:  fmt.Sprintf("%d of %d sandboxes running, billing %s", account.ActiveSandboxes, account.MaxActiveSandboxes, account.BillingStatus),
	}
	switch {
	case !account.CanStart:
		f.Detail += "; no sandbox can start: " + account.StartBlockedReason
		f.Remedy = "Settle billing or choose a larger plan in the Boat dashboard, or wait for its limits to free up."
	case strings.Contains(account.AccessTier, "trial") && b.config.TTL > maxTrialTTL:
		f.Detail += "; a trial keeps a sandbox for two hours at most"
		f.Remedy = "Set BOX_TTL_SECONDS to 7200 or less."
	default:
		f.OK = true
	}
	return f
}

func (b *Backend) checkTemplate(ctx context.Context) domain.Finding {
	name := b.config.Template
	if name == "" {
		return domain.Finding{Subject: "template", OK: true, Detail: "none, so each thread gets a fresh sandbox"}
	}
	state, err := b.template(ctx)
	f := domain.Finding{Subject: "template", Detail: name + " is " + state}
	switch isSandbox := sandboxID.MatchString(name); {
	case err != nil:
		return failed(f.Subject, err)
	case isSandbox && state == "archived":
		f.OK, f.Detail = true, f.Detail+"; Boat keeps it for 14 days after its last stop, and a saved snapshot for good"
	case isSandbox:
		f.Remedy = "Stop it. Until then, threads get a snapshot that may be a minute old."
	case state == "ready":
		f.OK = true
	default:
		f.Remedy = "Wait until Boat has saved the snapshot."
	}
	return f
}

func (b *Backend) checkAgent() domain.Finding {
	prefix, key, _ := b.config.modelAccess()
	f := domain.Finding{Subject: "agent", OK: true, Detail: b.config.Provider}
	switch {
	case key != "":
		f.Detail += " with " + prefix + "_API_KEY"
	case b.config.Environment != "":
		f.Detail += " with the credentials of the Boat environment " + b.config.Environment
	default:
		f.OK, f.Detail = false, f.Detail+" has no model credentials"
		f.Remedy = "Set " + prefix + "_API_KEY, or name a BOX_ENVIRONMENT that has them."
	}
	return f
}
