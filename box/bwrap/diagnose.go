package bwrap

import (
	"fmt"
	"os"
	"strings"

	"github.com/sark/sark/domain"
)

var (
	errNotInstalled = domain.Errorf(domain.Permanent,
		"bubblewrap is not installed. On Debian or Ubuntu: sudo apt-get install bubblewrap")
	errTooOld = domain.Errorf(domain.Permanent,
		"sark needs bubblewrap 0.8 or later, as in Debian 12 and Ubuntu 24.04. Upgrade it, or set BOX_BACKEND=docker.")
	errAppArmor = domain.Errorf(domain.Permanent, "AppArmor keeps bubblewrap from making a sandbox. Allow it with: "+
		`echo 'abi <abi/4.0>, profile sark-bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | `+
		"sudo tee /etc/apparmor.d/sark-bwrap && sudo apparmor_parser -r /etc/apparmor.d/sark-bwrap")
	errNoNamespaces = domain.Errorf(domain.Permanent, "This system does not let bubblewrap make a sandbox. "+
		"Run sark outside a container, allow user namespaces (sysctl user.max_user_namespaces and kernel.unprivileged_userns_clone), "+
		"or set BOX_BACKEND=docker.")
	errDidNotStart = domain.Errorf(domain.Permanent, "The sandbox did not start. `sark doctor` shows why.")
)

// diagnose finds the remedy for a sandbox that exited as it started.
func diagnose(output string, exit error, appArmor bool) error {
	cause := fmt.Errorf("%s: %w", domain.Line(output, 500), exit)
	has := func(words string) bool { return strings.Contains(output, words) }
	forbidden := has("namespace") || has("uid map") || has("RTM_NEW") || has("Operation not permitted")
	switch {
	case has("Unknown option"):
		return errTooOld.Because(cause)
	case forbidden && appArmor:
		return errAppArmor.Because(cause)
	case forbidden:
		return errNoNamespaces.Because(cause)
	default:
		return errDidNotStart.Because(cause)
	}
}

func appArmorRestricts() bool {
	setting, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	return strings.TrimSpace(string(setting)) == "1"
}
