package docker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/selfhost"
)

// Label is on every sandbox's container. Its value is the box's id.
const Label = "sark.box"

// engineDir, in a box's folder, is there for as long as the box may have a container.
const engineDir = "docker"

// confine returns a container that runs command under the limits, with no privilege and no network.
func (e *Engine) confine(d *daemon, id string, command []string) client.ContainerCreateOptions {
	uid, gid := e.Owner()
	memory := int64(e.config.MemoryMB) << 20
	return client.ContainerCreateOptions{
		Config: &container.Config{
			Image: e.config.Image, Entrypoint: command, User: fmt.Sprintf("%d:%d", uid, gid),
			Hostname: "sandbox", Labels: map[string]string{Label: id},
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		},
		HostConfig: &container.HostConfig{
			NetworkMode: "none", ExtraHosts: []string{"sandbox:127.0.0.1"}, IpcMode: container.IPCModePrivate,
			CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"}, ReadonlyRootfs: true,
			// Under userns-remap, the sandbox would otherwise not own the files that sark gives it.
			UsernsMode: "host",
			Runtime:    e.config.Runtime, AutoRemove: true, Init: new(false), LogConfig: container.LogConfig{Type: "none"},
			// Browsers need more than Docker's 64 MB. What is used of it counts as memory.
			ShmSize: memory / 2,
			Resources: container.Resources{
				Memory: memory, MemorySwap: memory, PidsLimit: new(int64(e.config.Processes)),
				// Docker refuses more processors than the machine has.
				NanoCPUs: int64(min(e.config.CPUs, float64(d.info.NCPU)) * 1e9),
			},
		},
	}
}

// layOut writes the engine's files for a sandbox, and returns its container.
func (e *Engine) layOut(d *daemon, launch selfhost.Launch) (options client.ContainerCreateOptions, err error) {
	files, loader, err := libraries()
	if err != nil {
		return options, err
	}
	// No image knows the sandbox's user, and git, ssh and Node all look it up.
	uid, gid := e.Owner()
	files["/etc/passwd"] = fmt.Appendf(nil, "root:x:0:0::/:/bin/false\nagent:x:%d:%d:agent:%s:/bin/bash\n", uid, gid, agent.HomeDir)
	files["/etc/group"] = fmt.Appendf(nil, "root:x:0:\nagent:x:%d:\n", gid)

	dir, mounts := filepath.Join(launch.Dir, engineDir), slices.Clone(launch.Mounts)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return options, err
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		host := filepath.Join(dir, filepath.Base(path))
		if err := errors.Join(writeProgram(host, files[path]), os.Chmod(host, 0o555)); err != nil {
			return options, err
		}
		mounts = append(mounts, selfhost.Mount{Host: host, Path: path, ReadOnly: true})
	}
	for _, m := range launch.Mounts {
		if m.Path == "/tmp" {
			mounts = append(mounts, selfhost.Mount{Host: m.Host, Path: "/var/tmp"})
		}
	}

	options = e.confine(d, launch.ID, append(loader, agent.RunnerPath, agent.Subcommand))
	options.Config.Env, options.Config.WorkingDir = launch.Env, agent.WorkDir
	options.Config.Image = cmp.Or(launch.Image, e.config.Image)
	for _, m := range mounts {
		source, err := d.pathOf(m.Host)
		if err != nil {
			return options, err
		}
		options.HostConfig.Mounts = append(options.HostConfig.Mounts,
			mount.Mount{Type: mount.TypeBind, Source: source, Target: m.Path, ReadOnly: m.ReadOnly})
	}
	options.Name, err = containerName(launch.Place)
	return options, err
}
