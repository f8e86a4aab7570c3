package app

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
)

// agents names each profile's agent, as a box must be registered afresh when its agent changes.
func (a *App) agents() string {
	var all []string
	for name, p := range a.catalog.Profiles.ByName {
		all = append(all, name+"="+p.Agent)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// checkEfforts refuses a profile whose effort its agent and model do not take, which only the backend knows.
func (a *App) checkEfforts(ctx context.Context) error {
	return checkEfforts(a.catalog, func(p domain.Profile) []string { return a.backend.For(p).Efforts(ctx) })
}

func checkEfforts(catalog config.Catalog, efforts func(domain.Profile) []string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(catalog.Profiles.ByName)) {
		p := catalog.Profiles.ByName[name]
		if p.Effort == "" {
			continue
		}
		switch levels := efforts(p); {
		case len(levels) == 0:
			err = errors.Join(err, catalog.Refuse(name, "effort", "this agent and model have no effort setting"))
		case !slices.Contains(levels, p.Effort):
			err = errors.Join(err, catalog.Refuse(name, "effort", "effort must be one of "+strings.Join(levels, ", ")))
		}
	}
	return err
}

func refusedProfiles(err error) (findings []domain.Finding) {
	for problem := range strings.SplitSeq(err.Error(), "\n") {
		findings = append(findings, domain.Finding{Subject: "profiles", Detail: problem, Remedy: "Correct the file that PROFILES_FILE names."})
	}
	return findings
}

// checkProfiles examines what self-hosted profiles add to the settings: agents, images, templates and repositories.
func checkProfiles(ctx context.Context, cfg config.Config, profiles domain.Profiles) (findings []domain.Finding) {
	repositories := map[string]domain.Repository{}
	for _, name := range slices.Sorted(maps.Keys(profiles.ByName)) {
		p, own := profiles.ByName[name], cfg
		own.BoxProvider, own.BoxImage, own.TemplateBoxID = p.Agent, cmp.Or(p.Image, cfg.BoxImage), p.Template
		var found []domain.Finding
		if own.BoxProvider != cfg.BoxProvider || own.BoxImage != cfg.BoxImage {
			found = checkBackend(ctx, own, domain.Profiles{})
		} else if p.Template != cfg.TemplateBoxID {
			found = append(found, checkTemplate(own))
		}
		for _, f := range found {
			if f.Subject += " of " + name; !f.OK {
				findings = append(findings, f)
			}
		}
		if p.Built() {
			findings = append(findings, selfhost.CheckTemplate(cfg.DataDir, cfg.GitHubURL, p))
		}
		for _, repo := range p.Repositories {
			repositories[repo.String()] = repo
		}
	}
	if hub, err := newGitHub(cfg); err == nil { // The backend's own check reports the error.
		for _, name := range slices.Sorted(maps.Keys(repositories)) {
			findings = append(findings, hub.Check(ctx, repositories[name]))
		}
	}
	return findings
}
