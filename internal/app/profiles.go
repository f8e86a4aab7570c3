package app

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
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
func (a *App) checkEfforts(ctx context.Context) (err error) {
	for _, name := range slices.Sorted(maps.Keys(a.catalog.Profiles.ByName)) {
		p := a.catalog.Profiles.ByName[name]
		if p.Effort == "" {
			continue
		}
		switch levels := a.backend.For(p).Efforts(ctx); {
		case len(levels) == 0:
			err = errors.Join(err, a.catalog.Refuse(name, "effort", "this agent and model have no effort setting"))
		case !slices.Contains(levels, p.Effort):
			err = errors.Join(err, a.catalog.Refuse(name, "effort", "effort must be one of "+strings.Join(levels, ", ")))
		}
	}
	return err
}
