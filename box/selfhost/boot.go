package selfhost

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

const (
	// runnerLimit is how long a runner may take to connect, or to obey, before its sandbox is stopped.
	runnerLimit = 30 * time.Second
	// drainLimit is how long Close waits for calls that the gateway has in hand.
	drainLimit = time.Second
	// A box has this many connections at most, so it cannot use up the service's descriptors.
	maxGatewayConns = 256
	maxControlConns = 8
)

const diedMessage = "The sandbox stopped during the run."

// savedBoot is what the next process needs to serve a running sandbox. Its tags are a storage format.
type savedBoot struct {
	Secret string `json:"secret"`
	// Build names the runner, the agent and the image that the sandbox was started with.
	Build string `json:"build"`
}

// A boot is the service's side of a running sandbox.
type boot struct {
	savedBoot
	ctx     context.Context
	cancel  context.CancelFunc
	gateway *http.Server
	// ready is closed when the runner first connects.
	ready chan struct{}
}

func (s *sandbox) buildName() string {
	p := s.profile()
	return fmt.Sprint(filepath.Base(s.b.runner), " ", p.Agent, " ", p.Image, " ", len(p.Repositories) > 0)
}

// start boots an archived box.
func (s *sandbox) start(ctx context.Context) error {
	s.dropSpare()
	if err := s.prepareDisk(); err != nil {
		return err
	}
	saved := savedBoot{Secret: rand.Text(), Build: s.buildName()}
	content, _ := json.Marshal(saved)
	if err := saveFile(s.path(bootFile), bytes.NewReader(content), 0o600, false); err != nil {
		return err
	}
	boot, err := s.serve(saved)
	if err != nil {
		return err
	}

	limited, cancel := context.WithTimeout(ctx, runnerLimit)
	defer cancel()
	if err = s.b.config.Engine.Start(limited, s.launch(saved.Secret), boot.ready); err == nil {
		return nil
	}
	if ctx.Err() == nil && limited.Err() != nil && domain.CodeOf(err) != domain.Permanent {
		err = domain.Errorf(domain.Permanent, "The sandbox did not start within %s.", runnerLimit)
	}
	return errors.Join(err, s.stop(s.b.ctx, box.Failed))
}

func (s *sandbox) launch(secret string) Launch {
	profile := s.profile()
	launch := Launch{
		Place:   s.Place,
		Agent:   agent.Providers[profile.Agent],
		Image:   profile.Image,
		DataDir: s.b.config.DataDir,
		Env:     []string{agent.SecretVar + "=" + secret, "HOME=" + agent.HomeDir, "USER=agent", "LANG=C.UTF-8"},
		Mounts: []Mount{
			{Host: s.b.runner, Path: agent.RunnerPath, ReadOnly: true},
			// The folder is mounted, since each new process makes new sockets.
			{Host: s.path(socketsDir), Path: agent.SocketDir, ReadOnly: true},
		},
	}
	for _, dir := range writableDirs {
		launch.Mounts = append(launch.Mounts, Mount{Host: s.path(diskDir, dir), Path: dir})
	}
	if len(profile.Repositories) > 0 {
		launch.Env = append(launch.Env, "GIT_CONFIG_SYSTEM="+agent.SocketDir+"/"+agent.GitConfigFile, "GIT_TERMINAL_PROMPT=0",
			"GIT_LFS_SKIP_SMUDGE=1") // The gateway serves no LFS, and a clone must not fail for that.
	}
	for name, value := range s.spec.Env {
		launch.Env = append(launch.Env, name+"="+domain.Clean(value))
	}
	return launch
}

// serve opens the sandbox's two sockets.
func (s *sandbox) serve(saved savedBoot) (*boot, error) {
	config, err := s.gatewayConfig()
	if err != nil {
		return nil, err
	}
	control, err := listen(s.path(socketsDir), agent.ControlSocket, maxControlConns)
	if err != nil {
		return nil, err
	}
	traffic, err := listen(s.path(socketsDir), agent.GatewaySocket, maxGatewayConns)
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}
	config.Logger = config.Logger.With("box", s.ID)
	boot := &boot{savedBoot: saved, ready: make(chan struct{})}
	boot.ctx, boot.cancel = context.WithCancel(s.b.ctx)
	boot.gateway = &http.Server{
		Handler:           gateway.New(config, s),
		BaseContext:       func(net.Listener) context.Context { return boot.ctx },
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
	s.mu.Lock()
	s.boot = boot
	s.mu.Unlock()

	s.b.background.Go(func() { _ = boot.gateway.Serve(traffic) })
	s.b.background.Go(func() { s.accept(boot, control) })
	s.b.background.Go(func() {
		<-boot.ctx.Done()
		_ = errors.Join(control.Close(), boot.gateway.Close())
	})
	return boot, nil
}

// listen binds through a descriptor of dir, whose path may be too long for a socket's address.
func listen(dir, name string, maxConns int) (net.Listener, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	path := fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)
	_ = os.Remove(path)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	// The box's private folder keeps out everyone but the sandbox.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return netutil.LimitListener(listener, maxConns), nil
}

// drain lets calls finish that would otherwise have an unknown outcome.
func (s *sandbox) drain() {
	s.mu.Lock()
	boot := s.boot
	s.mu.Unlock()
	if boot != nil {
		ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
		defer cancel()
		_ = boot.gateway.Shutdown(ctx)
	}
}

// stop archives the box, without the runner's help. A run that is still open ends with status.
func (s *sandbox) stop(ctx context.Context, status box.Status) error {
	if s.boot == nil {
		return nil
	}
	if err := s.b.config.Engine.Stop(ctx, s.Place); err != nil {
		return domain.Errorf(domain.Unavailable, "The sandbox has not stopped yet.").Because(err)
	}
	s.mu.Lock()
	s.boot.cancel()
	s.boot, s.link, s.token = nil, nil, ""
	s.signal()
	s.mu.Unlock()

	end := agent.Event{Status: status}
	if status == box.Failed {
		end.Error = diedMessage
	}
	s.endRun(end)
	for _, name := range []string{tokenFile, bootFile} {
		if err := os.Remove(s.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return removeTree(s.path(diskDir, tmpDir))
}
