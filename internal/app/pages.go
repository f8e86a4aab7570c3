package app

import (
	"github.com/sark/sark/httpapi/web"
	"github.com/sark/sark/internal/config"
)

func (a *App) mountPages() (err error) {
	a.pages, err = web.Mount(a.mux, web.Config{
		Service: a.Service, SignIns: a.store, Password: a.config.AdminPassword, Secret: []byte(a.config.MCPTokenSecret),
		PublicURL: a.PublicURL, Logger: a.options.Logger,
	})
	return err
}

// watchURL is empty on Boat, whose sandboxes have a desktop to watch.
func (a *App) watchURL() string {
	if a.config.BoxBackend == config.BackendBoat {
		return ""
	}
	return a.PublicURL + web.WatchPath
}
