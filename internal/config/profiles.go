package config

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/domain"
)

// defaultRefresh is how often a template is built again. A new thread fetches anyway, so this bounds only
// the age of what the set-up script installed.
const defaultRefresh = 6 * time.Hour

// profileFile is the file that PROFILES_FILE names. docs/profiles.md describes it.
type profileFile struct {
	Channels map[string][]string     `toml:"channels"`
	Profiles map[string]profileEntry `toml:"profiles"`
	Prices   map[string]priceEntry   `toml:"prices"`
}

type profileEntry struct {
	Repositories   []string  `toml:"repositories"`
	Setup          string    `toml:"setup"`
	RefreshMinutes *int      `toml:"refresh_minutes"`
	Image          string    `toml:"image"`
	Template       string    `toml:"template"`
	Agent          string    `toml:"agent"`
	Model          string    `toml:"model"`
	Effort         string    `toml:"effort"`
	Instructions   string    `toml:"instructions"`
	Egress         *[]string `toml:"egress"`
	Budget         struct {
		PerTurn       *float64 `toml:"per_turn"`
		PerUserDay    *float64 `toml:"per_user_day"`
		PerChannelDay *float64 `toml:"per_channel_day"`
	} `toml:"budget"`
}

// A Catalog is what the profiles file says, with the settings filled in where it is silent.
type Catalog struct {
	Profiles domain.Profiles
	Prices   domain.Prices
	doc      *document
}

var (
	profileName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)
	repository  = regexp.MustCompile(`^([A-Za-z0-9][\w-]{0,38})/([\w.-]{1,100})$`)
	egressHost  = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*(:[1-9]\d{0,4})?)$`)
)

// Catalog reads PROFILES_FILE. With none, there is only the profile that the settings make. It refuses
// whatever the backend could not honour, and each error names its line.
func (c Config) Catalog() (Catalog, error) {
	var file profileFile
	doc := &document{}
	if c.ProfilesFile != "" {
		var err error
		if doc, err = readTOML(c.ProfilesFile, &file); err != nil {
			return Catalog{}, err
		}
	}
	all := domain.Profiles{ByName: map[string]domain.Profile{}, Channels: file.Channels}
	all.ByName[domain.DefaultProfile] = c.profile(domain.DefaultProfile, profileEntry{}, doc)
	for _, name := range slices.Sorted(maps.Keys(file.Profiles)) {
		all.ByName[name] = c.profile(name, file.Profiles[name], doc)
	}
	for _, channel := range slices.Sorted(maps.Keys(file.Channels)) {
		key, names := "channels."+channel, file.Channels[channel]
		doc.addIf(channel != domain.NoChannel && channel != domain.AnyChannel && !slackID.MatchString(channel), key,
			`%q must be a Slack channel's id such as C0123456789, or "api", or "*"`, channel)
		doc.addIf(len(names) == 0, key, "list at least one profile")
		for _, name := range names {
			_, ok := all.ByName[name]
			doc.addIf(!ok, key, "there is no profile %q", name)
		}
	}
	prices := prices(file.Prices, doc)
	c.checkBudgets(all, prices, doc)
	return Catalog{doc: doc, Profiles: all, Prices: prices}, errors.Join(doc.problems...)
}

// Refuse returns an error that names the line of one of a profile's keys.
func (c Catalog) Refuse(profile, key, problem string) error {
	return c.doc.at(c.doc.lineOf("profiles."+profile+"."+key), problem)
}

func (c Config) profile(name string, e profileEntry, doc *document) domain.Profile {
	at := "profiles." + name + "."
	doc.addIf(!profileName.MatchString(name), "profiles."+name, "a profile's name is up to 40 small letters, digits, - and _")
	p := domain.Profile{
		Name: name, Repositories: repositories(e.Repositories, at+"repositories", doc), Setup: strings.TrimSpace(e.Setup),
		Refresh: defaultRefresh, Image: strings.TrimSpace(e.Image), Template: strings.TrimSpace(e.Template),
		Agent: cmp.Or(strings.TrimSpace(e.Agent), c.BoxProvider), Model: strings.TrimSpace(e.Model),
		Effort: strings.TrimSpace(e.Effort), Instructions: strings.TrimSpace(e.Instructions),
		Budget: domain.Budget{
			PerTurn:       dollars(e.Budget.PerTurn, at+"budget.per_turn", doc),
			PerUserDay:    dollars(e.Budget.PerUserDay, at+"budget.per_user_day", doc),
			PerChannelDay: dollars(e.Budget.PerChannelDay, at+"budget.per_channel_day", doc),
		},
	}
	if p.Agent == c.BoxProvider { // One agent's model means nothing to another.
		p.Model = cmp.Or(p.Model, c.BoxModel)
	}
	if !p.Built() {
		p.Template = cmp.Or(p.Template, c.TemplateBoxID)
	}
	if minutes := e.RefreshMinutes; minutes != nil {
		doc.addIf(*minutes < 1 || *minutes > 525_600, at+"refresh_minutes", "refresh_minutes must be from 1 to 525600")
		doc.addIf(!p.Built(), at+"refresh_minutes", "there is nothing to refresh without repositories or setup")
		p.Refresh = time.Duration(*minutes) * time.Minute
	}
	if e.Egress != nil {
		p.Egress = hosts(*e.Egress, at+"egress", doc)
	} else if len(p.Repositories) > 0 {
		p.Egress = []string{}
	}
	c.checkProfile(p, e, at, doc)
	return p
}

// checkProfile refuses what the backend, or the credentials, cannot honour.
func (c Config) checkProfile(p domain.Profile, e profileEntry, at string, doc *document) {
	boat := c.BoxBackend == BackendBoat
	doc.addIf(p.Image != "" && c.BoxBackend != BackendDocker, at+"image", "an image needs BOX_BACKEND=docker")
	doc.addIf(!boat && p.Built() && p.Template != "", at+"template", "sark builds this profile's template from its repositories and setup, so it cannot name one too")
	if boat {
		const why = "on Boat, sark has no gateway and builds no template, so it cannot honour %s: prepare a sandbox there, and name it as template"
		doc.addIf(len(p.Repositories) > 0, at+"repositories", why, "repositories")
		doc.addIf(p.Setup != "", at+"setup", why, "setup")
		doc.addIf(e.Egress != nil, at+"egress", "on Boat, sark cannot limit what a sandbox reaches")
	}
	if p.Agent == c.BoxProvider {
		return // Validate checks the settings' own agent.
	}
	doc.addIf(!slices.Contains([]string{ProviderClaudeCode, ProviderCodex, ProviderShell}, p.Agent), at+"agent", "agent must be claude-code, codex or shell")
	doc.addIf(boat && p.Agent == ProviderShell, at+"agent", "the shell agent runs only in self-hosted sandboxes")
	if !boat || c.BoxEnvironment == "" {
		doc.addIf(p.Agent == ProviderClaudeCode && c.AnthropicAPIKey == "", at+"agent", "claude-code needs ANTHROPIC_API_KEY, which is not set")
		doc.addIf(p.Agent == ProviderCodex && c.OpenAIAPIKey == "", at+"agent", "codex needs OPENAI_API_KEY, which is not set")
	}
}

func repositories(names []string, key string, doc *document) []domain.Repository {
	var all []domain.Repository
	for i, name := range names {
		m := repository.FindStringSubmatch(strings.TrimSuffix(strings.TrimSpace(name), ".git"))
		if m == nil || strings.Trim(m[2], ".") == "" {
			// The text is not quoted, as a clone URL may hold a token.
			doc.addIf(true, key, "repository %d must be written as owner/name, not as a URL", i+1)
			continue
		}
		doc.addIf(slices.ContainsFunc(all, func(r domain.Repository) bool { return strings.EqualFold(r.Name, m[2]) }), key,
			"two repositories are called %s, and would share a folder", m[2])
		all = append(all, domain.Repository{Owner: m[1], Name: m[2]})
	}
	return all
}

func hosts(names []string, key string, doc *document) []string {
	all := []string{}
	for i, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		doc.addIf(!egressHost.MatchString(name), key,
			`host %d must be like "example.com", "*.example.com", "example.com:8443" or "*", with no scheme or path`, i+1)
		all = append(all, name)
	}
	return all
}

// dollars returns an amount in millionths. A cap of zero is refused, since it could mean none or nothing.
func dollars(amount *float64, key string, doc *document) int64 {
	if amount == nil {
		return 0
	}
	ok := *amount >= 1e-6 && *amount <= 1e9
	doc.addIf(!ok, key, "a cap is an amount of dollars above zero; leave it out for no cap")
	if !ok {
		return 0
	}
	return int64(math.Round(*amount * 1e6))
}
