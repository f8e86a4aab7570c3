// Package doctor checks an installation. It changes nothing, so it is safe beside a running service.
package doctor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/devpg"
	"github.com/sark/sark/internal/devstack"
	"github.com/sark/sark/store"
)

const (
	timeout     = 30 * time.Second
	oldestMajor = 15
)

// Examine runs every check at once: on what `sark dev` would use if dev is true, or else `sark serve`.
// No finding holds a secret.
func Examine(ctx context.Context, cfg config.Config, dev bool) []domain.Finding {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	redactor := domain.NewRedactor(cfg.Secrets())
	command, problems, database := "serve", cfg.Validate(), checkDatabase
	local := config.LocalURL(cfg.ListenAddr)
	if dev {
		cfg, _ = devstack.Adapt(cfg)
		command, problems, database = "dev", devstack.Validate(cfg), checkOwnDatabase
		running, _ := devstack.Find(cfg.DataDir)
		local = running.URL
	}

	checks := []func() []domain.Finding{
		func() []domain.Finding { return checkSettings(command, cfg, problems) },
		func() []domain.Finding { return []domain.Finding{database(ctx, cfg)} },
		func() []domain.Finding { return app.CheckBackend(ctx, cfg) },
		func() []domain.Finding { return []domain.Finding{checkCallback(ctx, cfg, local)} },
		func() []domain.Finding { return app.CheckSlack(ctx, cfg) },
	}
	results := make([][]domain.Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = check() })
	}
	running.Wait()
	findings := slices.Concat(results...)
	for i, f := range findings {
		findings[i].Detail, findings[i].Remedy = redactor.Text(f.Detail), redactor.Text(f.Remedy)
	}
	return findings
}

func checkSettings(command string, cfg config.Config, problems error) (findings []domain.Finding) {
	if problems == nil {
		detail := "`sark " + command + "` accepts them: the " + cfg.BoxProvider + " agent on " + cfg.BoxBackend + ", with data in " + cfg.DataDir
		return []domain.Finding{{Subject: "settings", OK: true, Detail: detail}}
	}
	for problem := range strings.SplitSeq(problems.Error(), "\n") {
		detail, remedy, _ := strings.Cut(problem, ": ")
		findings = append(findings, domain.Finding{Subject: "settings", Detail: detail, Remedy: remedy})
	}
	return findings
}

func checkOwnDatabase(ctx context.Context, cfg config.Config) domain.Finding {
	dir := devstack.DatabaseDir(cfg.DataDir)
	var running bool
	if cfg.DatabaseURL, running = devpg.Find(ctx, dir); running {
		return checkDatabase(ctx, cfg)
	}
	programs, err := devpg.Programs(ctx, dir)
	if err != nil {
		detail, remedy, _ := strings.Cut(err.Error(), ": ")
		return domain.Finding{Subject: "database", Detail: detail, Remedy: remedy}
	}
	return domain.Finding{Subject: "database", OK: true, Detail: "not running; sark will start its own from " + programs}
}

func checkDatabase(ctx context.Context, cfg config.Config) domain.Finding {
	f := domain.Finding{Subject: "database"}
	server, err := store.Inspect(ctx, cfg.DatabaseURL)
	if err != nil {
		f.Detail, f.Remedy = err.Error(), "Check that Postgres is running, and DATABASE_URL's host, port, user, password and database."
		return f
	}
	f.Detail = "Postgres " + server.Version
	switch {
	case server.Major < oldestMajor:
		f.Remedy = "Use Postgres 15 or later."
	case server.Encoding != "UTF8":
		f.Detail, f.Remedy = f.Detail+", encoded in "+server.Encoding, "Create the database with ENCODING 'UTF8'."
	case server.ReadOnly:
		f.Detail, f.Remedy = f.Detail+", read-only", "Point DATABASE_URL at the primary."
	case !server.MayCreate:
		f.Detail, f.Remedy = f.Detail+", where this user may not create tables", "Make the user the database's owner, or grant it CREATE on its schema."
	default:
		f.OK = true
	}
	return f
}
