package selfhost

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

// codeFile marks a box that has held a profile's repositories, or is a copy of one that has.
const codeFile = "holds-code"

// A profiled is the backend as the threads of one profile see it. A box remembers its profile's name, so
// only the calls that name no box differ.
type profiled struct {
	*Backend
	profile domain.Profile
}

// For implements box.Backend.
func (b *Backend) For(profile domain.Profile) box.Backend { return profiled{b, profile} }

func (p profiled) Create(ctx context.Context, spec box.Spec) (string, error) {
	return p.create(ctx, spec, p.profile)
}

func (p profiled) Efforts(context.Context) []string {
	return slices.Clone(agent.Providers[p.profile.Agent].Efforts)
}

// withDefault returns the profiles with one made from the rest of the config, if they lack a default.
func (c Config) withDefault() domain.Profiles {
	all := map[string]domain.Profile{
		domain.DefaultProfile: {Name: domain.DefaultProfile, Agent: c.Provider, Model: c.Model, Template: c.Template},
	}
	maps.Copy(all, c.Profiles.ByName)
	return domain.Profiles{ByName: all}
}

func (b *Backend) defaultProfile() domain.Profile {
	return b.config.Profiles.ByName[domain.DefaultProfile]
}

// profile returns the box's profile as the file now has it. One that was removed grants nothing.
func (s *sandbox) profile() domain.Profile {
	p, err := s.b.config.Profiles.Named(s.spec.Profile)
	if err != nil {
		return domain.Profile{Name: s.spec.Profile, Agent: agent.Shell, Egress: []string{}}
	}
	if s.building {
		p.Agent = agent.Shell
	}
	// Taking repositories out of a profile does not take them off its boxes' disks.
	if p.Egress == nil && s.holdsCode() {
		p.Egress = []string{}
	}
	return p
}

func (s *sandbox) holdsCode() bool {
	_, err := os.Stat(s.path(codeFile))
	return err == nil
}

func markCode(dir string) error { return os.WriteFile(filepath.Join(dir, codeFile), nil, 0o600) }

// gatewayConfig is what the box's profile lets it reach.
func (s *sandbox) gatewayConfig() (gateway.Config, error) {
	p, config := s.profile(), s.b.gateway
	config.Model, config.Egress = s.b.models[p.Agent], p.Egress
	if len(p.Repositories) == 0 {
		return config, nil
	}
	config.Git = &gateway.Git{GitHub: s.b.config.GitHub, Repositories: p.Repositories, Author: s.author}
	settings := strings.NewReader(agent.GitConfig(s.b.config.GitHub.URL))
	return config, errors.Join(markCode(s.Dir), saveFile(s.path(socketsDir, agent.GitConfigFile), settings, 0o644, false))
}

func (s *sandbox) author() (author domain.Author) {
	if run := s.openRunNow(); run != nil {
		author = run.author
	}
	return author
}

func (b *Backend) checkout(p domain.Profile, branch string) agent.Checkout {
	if len(p.Repositories) == 0 {
		return agent.Checkout{}
	}
	return agent.Checkout{Site: b.config.GitHub.URL.String(), Repositories: p.Repositories, Branch: branch}
}
