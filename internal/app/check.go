package app

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
)

// CheckBackend examines the sandbox service, the template and the agent. A self-hosted backend gets a
// scratch folder, since the real one's sandboxes belong to the service.
func CheckBackend(ctx context.Context, cfg config.Config) []domain.Finding {
	catalog, err := cfg.Catalog()
	if err == nil && cfg.BoxBackend != config.BackendBoat {
		err = checkEfforts(catalog, func(p domain.Profile) []string { return agent.Providers[p.Agent].Efforts })
	}
	if err != nil {
		return append(checkBackend(ctx, cfg, domain.Profiles{}), refusedProfiles(err)...)
	} else if cfg.BoxBackend == config.BackendBoat {
		return checkBackend(ctx, cfg, catalog.Profiles)
	}
	// A self-hosted backend that knew the profiles would start to build their templates.
	return append(checkBackend(ctx, cfg, domain.Profiles{}), checkProfiles(ctx, cfg, catalog.Profiles)...)
}

func checkBackend(ctx context.Context, cfg config.Config, profiles domain.Profiles) []domain.Finding {
	var template []domain.Finding
	if cfg.BoxBackend != config.BackendBoat {
		var scratch string
		err := os.MkdirAll(cfg.DataDir, 0o700)
		if err == nil {
			scratch, err = os.MkdirTemp(cfg.DataDir, "doctor-")
		}
		if err != nil {
			return []domain.Finding{{Subject: "data folder", Detail: err.Error(), Remedy: "Set SARK_DATA_DIR to a folder that this user may write to."}}
		}
		defer os.RemoveAll(scratch)
		template = append(template, checkTemplate(cfg))
		cfg.DataDir, cfg.TemplateBoxID = scratch, ""
	}
	backend, err := NewBackend(cfg, Options{Logger: slog.New(slog.DiscardHandler)},
		Wiring{PublicURL: cfg.PublicURLFor(cfg.ListenAddr), Installation: "doctor", Profiles: profiles, MCP: http.NotFoundHandler()})
	if err != nil {
		return []domain.Finding{{Subject: "sandbox", Detail: err.Error()}}
	}
	defer backend.Close()
	return append(backend.Check(ctx), template...)
}

// checkTemplate reads the layout that package selfhost describes.
func checkTemplate(cfg config.Config) domain.Finding {
	id := cfg.TemplateBoxID
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(cfg.DataDir, "boxes", id, name))
		return err == nil
	}
	f := domain.Finding{Subject: "template"}
	switch {
	case id == "":
		f.OK, f.Detail = true, "TEMPLATE_BOX_ID names none"
	case id != filepath.Base(id) || !has("box.json"):
		f.Detail, f.Remedy = id+" is not in "+cfg.DataDir, "Set TEMPLATE_BOX_ID to the id that `sark drive --thread ID --stop` prints."
	case has("boot.json"):
		f.Detail, f.Remedy = id+" is active", "Archive it with `sark drive --thread ID --stop`."
	default:
		f.OK, f.Detail = true, id+" is archived"
	}
	return f
}

// CheckSlack examines Slack's tokens, scopes and allowlist.
func CheckSlack(ctx context.Context, cfg config.Config) []domain.Finding {
	if cfg.SlackBotToken == "" {
		return []domain.Finding{{Subject: "Slack", OK: true, Detail: "off, as SLACK_BOT_TOKEN is not set"}}
	}
	return NewSlack(cfg).Check(ctx)
}
