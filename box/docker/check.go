package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
)

var _ selfhost.Checker = (*Engine)(nil)

// Check implements selfhost.Checker. It finds what lets a sandbox start, and yet not do its job.
func (e *Engine) Check(ctx context.Context, provider agent.Provider) []domain.Finding {
	d, err := e.reach(ctx)
	if err != nil {
		return []domain.Finding{{Subject: "Docker", Detail: err.Error(), Remedy: domain.Classify(e.diagnose(err)).Message}}
	}
	return []domain.Finding{e.checkLimits(d), e.checkImage(ctx, d, provider)}
}

// checkLimits matters because Docker drops a limit that the kernel lacks, and starts the container anyway.
func (e *Engine) checkLimits(d *daemon) domain.Finding {
	var lacking []string
	for controller, has := range map[string]bool{"memory": d.info.MemoryLimit, "cpu": d.info.CPUCfsQuota, "pids": d.info.PidsLimit} {
		if !has {
			lacking = append(lacking, controller)
		}
	}
	if slices.Sort(lacking); len(lacking) > 0 {
		return domain.Finding{
			Subject: "Docker", Detail: "It cannot enforce these limits: " + strings.Join(lacking, ", "),
			Remedy: "Enable those cgroup controllers in the host's kernel. `docker info` shows which it has.",
		}
	}
	return domain.Finding{Subject: "Docker", OK: true, Detail: fmt.Sprintf("Docker %s holds each sandbox to %d MB, %g processors and %d processes.",
		d.info.ServerVersion, e.config.MemoryMB, min(e.config.CPUs, float64(d.info.NCPU)), e.config.Processes)}
}

func (e *Engine) checkImage(ctx context.Context, d *daemon, provider agent.Provider) domain.Finding {
	const passed = "sark-check-passed"
	program, script := "sh", "echo a shell; echo "+passed
	if provider.Program != "" {
		program, script = provider.Program, `"$0" --version 2>/tmp/errors && echo `+passed+` || cat /tmp/errors`
	}
	output, err := e.runOnce(ctx, d, "sh", "-c", script, program)
	if version, ok := strings.CutSuffix(output, passed); ok && err == nil {
		return domain.Finding{Subject: "image", OK: true, Detail: e.config.Image + " has " + domain.Line(version, 100) + "."}
	} else if err != nil {
		output = err.Error()
	}
	return domain.Finding{
		Subject: "image", Detail: fmt.Sprintf("%s does not run %s: %s", e.config.Image, program, domain.Line(output, 500)),
		Remedy: "Set BOX_IMAGE to an image that has " + program + " on its PATH for any user, such as the one that sandbox.Dockerfile builds.",
	}
}

// runOnce returns the output of a command in a container that has none of a box's files.
func (e *Engine) runOnce(ctx context.Context, d *daemon, command ...string) (output string, err error) {
	options := e.confine(d, "check", command)
	options.Name, options.Config.Env = "sark-check-"+rand.Text(), []string{"HOME=/tmp"}
	options.HostConfig.Tmpfs = map[string]string{"/tmp": "mode=1777"}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exited, err := e.run(ctx, options)
	if err == nil {
		output = <-exited
	}
	patient, release := context.WithTimeout(context.WithoutCancel(ctx), createLimit)
	defer release()
	return output, errors.Join(err, ctx.Err(), e.remove(patient, options.Name))
}
