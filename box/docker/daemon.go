package docker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

// A daemon is what sark has learned of Docker, and of its own place there.
type daemon struct {
	info system.Info
	// contained is whether sark runs in one of this daemon's containers, and mounts are that container's.
	contained bool
	mounts    []container.MountPoint
}

// ownContainer finds a container's id in its mount table, where Docker binds /etc/hostname.
var ownContainer = regexp.MustCompile(`/([0-9a-f]{64})/hostname /etc/hostname `)

// reach returns the daemon, if it answers now.
func (e *Engine) reach(ctx context.Context) (*daemon, error) {
	if d := e.known.Load(); d != nil {
		_, err := e.client.Ping(ctx, client.PingOptions{})
		return d, err
	}
	result, err := e.client.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, err
	}
	d := &daemon{info: result.Info}
	table, _ := os.ReadFile("/proc/self/mountinfo")
	if id := ownContainer.FindSubmatch(table); id != nil {
		self, err := e.client.ContainerInspect(ctx, string(id[1]), client.ContainerInspectOptions{})
		// It is not found if the daemon runs inside that container too, and then sees the same paths.
		if err != nil && !errdefs.IsNotFound(err) {
			return nil, err
		}
		d.contained, d.mounts = err == nil, self.Container.Mounts
	}
	if !d.contained && slices.Contains(d.info.SecurityOptions, "name=rootless") {
		return nil, errRootless
	}
	e.known.Store(d)
	return d, nil
}

// pathOf returns the daemon's path for a file of sark's.
func (d *daemon) pathOf(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !d.contained {
		return path, err
	}
	var nearest container.MountPoint
	var rest string
	for _, m := range d.mounts {
		if rel, err := filepath.Rel(m.Destination, path); err == nil && filepath.IsLocal(rel) && len(m.Destination) > len(nearest.Destination) {
			nearest, rest = m, rel
		}
	}
	if nearest.Source == "" {
		return "", errNoVolume.Because(fmt.Errorf("%s is only inside sark's container", path))
	}
	return filepath.Join(nearest.Source, rest), nil
}
