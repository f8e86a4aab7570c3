package docker

import (
	"context"
	"errors"
	"strings"

	"github.com/moby/moby/client"

	"github.com/sark/sark/domain"
)

var (
	errNoEngine = domain.Errorf(domain.Permanent,
		"No Docker engine answers. sark's operator must install and start Docker, or set DOCKER_HOST to its socket.")
	errEngineAway = domain.Errorf(domain.Unavailable, "The Docker engine is not answering.")
	errForbidden  = domain.Errorf(domain.Permanent,
		"sark may not use Docker's socket. Its operator must add sark's user to the docker group, and start sark from a new login.")
	errRootless = domain.Errorf(domain.Permanent,
		"A rootless Docker's sandboxes cannot own files on the host. sark's operator must use the system's Docker, or set BOX_BACKEND=bwrap.")
	errNoVolume = domain.Errorf(domain.Permanent,
		"sark runs in a container, so its operator must put SARK_DATA_DIR on a volume, where sandboxes can reach it.")
	errOtherMachine = domain.Errorf(domain.Permanent,
		"The Docker engine cannot see sark's data folder. sark's operator must use an engine on the same machine, or run sark with Compose.")
	errNoRuntime = domain.Errorf(domain.Permanent,
		"Docker has no such runtime. sark's operator must add it to Docker's daemon.json, or unset BOX_RUNTIME.")
	errCutOff = domain.Errorf(domain.Permanent,
		"The sandbox started, and never reached sark. Its operator must let BOX_RUNTIME open the host's sockets: gVisor needs --host-uds=open.")
	errBadImageName = domain.Errorf(domain.Permanent, "BOX_IMAGE is not an image's name. sark's operator must write it as NAME:TAG, in lower case.")
	errDidNotStart  = domain.Errorf(domain.Permanent, "The sandbox did not start. `sark doctor` shows why.")
)

// missingImage leaves the pull to the operator: it can take minutes, and the default name is not a registry's.
func missingImage(name string) *domain.Error {
	return domain.Errorf(domain.Permanent, "Docker has no image named %[1]s. sark's operator must pull it, "+
		"or build the default one in sark's checkout: docker build -f sandbox.Dockerfile -t %[1]s .", name)
}

// diagnose finds the remedy for a container that did not start. Docker tells most causes apart only in words.
func (e *Engine) diagnose(err error) error {
	if _, classified := errors.AsType[*domain.Error](err); err == nil || classified ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	has := func(words string) bool { return strings.Contains(strings.ToLower(err.Error()), words) }
	unreachable := client.IsErrConnectionFailed(err)
	switch {
	case unreachable && has("permission denied"):
		return errForbidden.Because(err)
	case unreachable && e.known.Load() != nil:
		return errEngineAway.Because(err) // It has worked, so it is probably restarting.
	case unreachable:
		return errNoEngine.Because(err)
	case has("unknown runtime"), has("invalid runtime name"):
		return errNoRuntime.Because(err)
	case has("invalid reference format"):
		return errBadImageName.Because(err)
	case has("bind source path does not exist"):
		return errOtherMachine.Because(err)
	case has("no space left on device"):
		return domain.Errorf(domain.Permanent, "The disk that holds the sandboxes is full.").Because(err)
	default:
		return errDidNotStart.Because(err)
	}
}
