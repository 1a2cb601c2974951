package rootless

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hutch/hutch/internal/host"
)

// ExplainRefusal returns the reason why the kernel refused a namespace, and the remedy. It serves root too.
func ExplainRefusal(cause error) *host.Unfit {
	setting := func(name, value string) *host.Unfit {
		return &host.Unfit{
			Problem: fmt.Sprintf("the host allows no new user namespace (%s is %s)", name, host.Sysctl(name)),
			Remedy:  fmt.Sprintf(`run "sudo sysctl -w %s=%s", and keep that in /etc/sysctl.d`, name, value),
		}
	}
	switch {
	case host.Sysctl("user.max_user_namespaces") == "0":
		return setting("user.max_user_namespaces", "16384")
	case host.Rootless() && host.Sysctl("kernel.unprivileged_userns_clone") == "0":
		return setting("kernel.unprivileged_userns_clone", "1")
	case host.InContainer():
		return &host.Unfit{
			Problem: fmt.Sprintf("hutch runs inside a container that allows it no namespaces of its own (%v)", cause),
			Remedy:  "run it as root of a container that is privileged, or has the flags that \"hutch doctor\" then names",
		}
	case host.Rootless() && host.Sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		binary, _ := os.Executable()
		return needsProfile(binary)
	}
	return &host.Unfit{
		Problem: fmt.Sprintf("the kernel refused a namespace (%v)", cause),
		Remedy: "run hutch outside any chroot, seccomp filter or unit with RestrictNamespaces=, " +
			"and check the limits in /proc/sys/user",
	}
}

// needsProfile names the profile and its file after the program's path, as the package does, so none replaces another's.
func needsProfile(program string) *host.Unfit {
	name := regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.TrimPrefix(program, "/"), ".")
	return &host.Unfit{
		Problem: "AppArmor keeps user namespaces from programs that have no profile",
		Remedy: fmt.Sprintf(`put 'abi <abi/4.0>, profile %s %q flags=(unconfined) { userns, }' in /etc/apparmor.d/%[1]s `+
			`and run "sudo apparmor_parser -r /etc/apparmor.d/%[1]s"`, name, program),
	}
}

func explainMapping(complaint string) error {
	if forbidden, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); forbidden == 1 {
		return &host.Unfit{
			Problem: "newuidmap is a set-uid program, and hutch was started with no_new_privs",
			Remedy:  "take NoNewPrivileges=, and the settings that imply it, out of the unit or container that starts hutch",
		}
	}
	firstLine, _, _ := strings.Cut(complaint, "\n")
	return &host.Unfit{
		Problem: fmt.Sprintf("the subordinate ids could not be mapped (%s)", firstLine),
		Remedy:  `run hutch with your account's primary group, and check that newuidmap and newgidmap are set-uid root ("sudo apt-get reinstall uidmap")`,
	}
}
