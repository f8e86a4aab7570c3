package boat

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// For implements box.Backend. The result shares b's budget and all that b remembers.
func (b *Backend) For(profile domain.Profile) box.Backend {
	if view, ok := b.views[profile.Name]; ok {
		return view
	}
	return b
}

// addViews makes a backend for each profile, which differs in its agent, model and template.
func (b *Backend) addViews() error {
	for name, p := range b.config.Profiles.ByName {
		view := &Backend{config: b.config, shared: b.shared}
		view.config.Provider, view.config.Model, view.config.Template = p.Agent, p.Model, p.Template
		if p.Template != "" && !sandboxID.MatchString(p.Template) && !snapshotName.MatchString(p.Template) {
			return fmt.Errorf("the template of the profile %s is neither a sandbox id (bx_…) nor a saved snapshot's name", name)
		}
		b.views[name] = view
	}
	return nil
}

// checkProfiles examines each template and agent that is not the settings' own.
func (b *Backend) checkProfiles(check func(*Backend) []domain.Finding) (findings []domain.Finding) {
	for _, name := range slices.Sorted(maps.Keys(b.views)) {
		if view := b.views[name]; view.config.Template != b.config.Template || view.config.Provider != b.config.Provider {
			for _, f := range check(view) {
				f.Subject += " of " + name
				findings = append(findings, f)
			}
		}
	}
	return findings
}
