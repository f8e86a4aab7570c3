package domain

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// DefaultProfile names the profile that the settings make, which serves wherever no other is given.
const DefaultProfile = "default"

// The keys of Profiles.Channels that are not Slack channels.
const (
	// NoChannel stands for threads that the API starts outside Slack.
	NoChannel = "api"
	// AnyChannel stands for every channel that has no entry of its own.
	AnyChannel = "*"
)

// A Profile says what a thread's sandbox holds, who works in it, and what it may reach and spend.
type Profile struct {
	Name         string
	Repositories []Repository
	// Setup is a shell script that runs once for each template, after the clones.
	Setup string
	// Refresh is how old a built template gets before it is built again.
	Refresh time.Duration
	// Image is the Docker image, or "" for the configured one. Template is a box that new ones copy.
	Image, Template string
	Agent, Model    string
	// Effort serves the turns that ask for none.
	Effort       string
	Instructions string
	// Egress lists the hosts that a sandbox may reach. Nil means every public host, and a profile with
	// repositories never has nil.
	Egress []string
	Budget Budget
}

// A Budget caps spend, in millionths of a dollar. Zero is no cap.
type Budget struct {
	PerTurn, PerUserDay, PerChannelDay int64
}

// A Repository is one on GitHub.
type Repository struct {
	Owner, Name string
}

func (r Repository) String() string { return r.Owner + "/" + r.Name }

// Built reports whether sark builds the profile's template.
func (p Profile) Built() bool { return len(p.Repositories) > 0 || p.Setup != "" }

// Profiles are all of an installation's.
type Profiles struct {
	// ByName always has DefaultProfile.
	ByName map[string]Profile
	// Channels lists the profiles that each channel allows. The first serves a thread that names none.
	Channels map[string][]string
}

// Named returns a profile, or the default for "". One that has left the file is an error: no other may
// stand in, since it could reach or spend more.
func (ps Profiles) Named(name string) (Profile, error) {
	name = cmp.Or(name, DefaultProfile)
	p, ok := ps.ByName[name]
	if !ok && name != DefaultProfile {
		return p, Errorf(Permanent, "This thread uses the profile %q, which no longer exists. Start a new thread, or ask sark's operator to put it back.", name)
	}
	p.Name = name
	return p, nil
}

// Of returns a thread's profile.
func (ps Profiles) Of(t *Thread) (Profile, error) { return ps.Named(t.Profile) }

// Allowed lists the profiles that a thread at place may use. place is nil outside Slack.
func (ps Profiles) Allowed(place *Place) []string {
	channel := NoChannel
	if place != nil {
		channel = place.Channel
	}
	for _, key := range []string{channel, AnyChannel} {
		if names := ps.Channels[key]; len(names) > 0 {
			return names
		}
	}
	return []string{DefaultProfile}
}

// CheckMove refuses to take a fork that was made outside Slack into a channel that does not allow its profile.
func (ps Profiles) CheckMove(t *Thread, to *Place) error {
	if t.Slack == nil && to != nil && t.Profile != "" && t.Seq == 0 && !slices.Contains(ps.Allowed(to), t.Profile) {
		return Errorf(Conflict, "This fork has the profile %q, which that channel does not allow.", t.Profile)
	}
	return nil
}

// ChooseProfile gives a new thread the profile that was asked for, or its channel's first. A thread keeps
// its profile, since its disk holds that profile's code.
func (t *Thread) ChooseProfile(ps Profiles, asked string) error {
	asked = strings.ToLower(asked)
	if t.Profile != "" {
		if asked != "" && asked != t.Profile {
			return Errorf(Conflict, "This thread uses the profile %q, and keeps it. Start a new thread to use another.", t.Profile)
		}
		return nil
	}
	allowed := ps.Allowed(t.Slack)
	if asked != "" && !slices.Contains(allowed, asked) {
		return Errorf(Invalid, "That profile cannot be used here. Choose from: %s.", strings.Join(allowed, ", "))
	}
	t.Profile = cmp.Or(asked, allowed[0])
	return nil
}
