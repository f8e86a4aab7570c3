// Package docker is the selfhost.Engine that runs each sandbox as a container, with limits on memory,
// processors and processes. A container holds nothing that lasts: a box's files are bound in from the
// data folder, so the daemon must be on sark's machine.
package docker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/sark/sark/box/selfhost"
)

const (
	// createLimit bounds a create that its caller has given up on.
	createLimit  = 30 * time.Second
	stopInterval = 10 * time.Millisecond
	// maxOutput is how much is kept of what a container prints before it exits.
	maxOutput = 4 << 10
)

// Config describes the daemon, and every sandbox.
type Config struct {
	// Host is the daemon's socket, as unix:///path.
	Host  string
	Image string
	// Runtime is "" for the daemon's default.
	Runtime   string
	MemoryMB  int
	CPUs      float64
	Processes int
}

// An Engine is safe for concurrent use. It calls the daemon only when it has a sandbox to start or stop.
type Engine struct {
	config Config
	client *client.Client
	// known is nil until the daemon has answered.
	known atomic.Pointer[daemon]
}

var _ selfhost.Engine = (*Engine)(nil)

// New returns an Engine, whether or not the daemon is there.
func New(config Config) (*Engine, error) {
	c, err := client.New(client.WithHost(config.Host))
	if err != nil {
		return nil, fmt.Errorf("DOCKER_HOST: %w", err)
	}
	return &Engine{config: config, client: c}, nil
}

// Close drops the connections to the daemon. Sandboxes run on.
func (e *Engine) Close() error { return e.client.Close() }

// Owner implements selfhost.Engine.
func (*Engine) Owner() (uid, gid int) { return selfhost.Unprivileged() }

// Start implements selfhost.Engine.
func (e *Engine) Start(ctx context.Context, launch selfhost.Launch, ready <-chan struct{}) error {
	return e.diagnose(e.start(ctx, launch, ready))
}

func (e *Engine) start(ctx context.Context, launch selfhost.Launch, ready <-chan struct{}) error {
	d, err := e.reach(ctx)
	if err != nil {
		return err
	}
	if err := e.Stop(ctx, launch.Place); err != nil {
		return err
	}
	options, err := e.layOut(d, launch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exited, err := e.run(ctx, options)
	if err != nil {
		return err
	}
	select {
	case <-ready:
		return nil
	case output := <-exited:
		switch err := ctx.Err(); {
		case err == nil:
			return fmt.Errorf("the container exited: %s", output)
		case errors.Is(err, context.DeadlineExceeded) && e.config.Runtime != "":
			return errCutOff.Because(err)
		default:
			return err
		}
	}
}

// run starts a container. The channel gets its output once it has exited, or ctx is done.
func (e *Engine) run(ctx context.Context, options client.ContainerCreateOptions) (<-chan string, error) {
	// The daemon would finish an abandoned create, perhaps after Stop had found nothing to remove.
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), createLimit)
	defer cancel()
	created, err := e.client.ContainerCreate(patient, options)
	if errdefs.IsNotFound(err) {
		return nil, missingImage(options.Config.Image).Because(err)
	} else if err != nil {
		return nil, err
	}
	// A container removes itself as it exits, so its last words must be listened for beforehand.
	stream, err := e.client.ContainerAttach(ctx, created.ID, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, stream.Close)
	exited := make(chan string, 1)
	go func() {
		var output head
		_, _ = stdcopy.StdCopy(&output, &output, stream.Reader)
		exited <- string(bytes.TrimSpace(output))
	}()
	_, err = e.client.ContainerStart(ctx, created.ID, client.ContainerStartOptions{})
	return exited, err
}

// A head keeps the first maxOutput bytes that are written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}

// Alive implements selfhost.Engine.
func (e *Engine) Alive(ctx context.Context, place selfhost.Place) (bool, error) {
	name, err := containerName(place)
	if err == nil {
		var found client.ContainerInspectResult
		if found, err = e.client.ContainerInspect(ctx, name, client.ContainerInspectOptions{}); err == nil {
			return found.Container.State.Running, nil
		}
	}
	if errors.Is(err, errNotStarted) || errdefs.IsNotFound(err) {
		return false, nil
	}
	return false, err
}

// Stop implements selfhost.Engine.
func (e *Engine) Stop(ctx context.Context, place selfhost.Place) error {
	name, err := containerName(place)
	if errors.Is(err, errNotStarted) {
		return nil
	}
	if err == nil {
		err = e.remove(ctx, name)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(place.Dir, engineDir))
}

func (e *Engine) remove(ctx context.Context, name string) error {
	for ; ; time.Sleep(stopInterval) {
		_, err := e.client.ContainerRemove(ctx, name, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if errdefs.IsNotFound(err) {
			return nil
		}
		// A conflict means that the container is already on its way out.
		if !errdefs.IsConflict(err) {
			return err
		}
	}
}

var errNotStarted = errors.New("the box has no container")

// containerName has the inode of the box's folder in it. So a folder that was moved still finds its
// container, and a restored copy cannot stop the original's.
func containerName(place selfhost.Place) (string, error) {
	if _, err := os.Stat(filepath.Join(place.Dir, engineDir)); errors.Is(err, fs.ErrNotExist) {
		return "", errNotStarted
	}
	info, err := os.Stat(place.Dir)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("sark-%s-%x", place.ID, info.Sys().(*syscall.Stat_t).Ino), nil
}
