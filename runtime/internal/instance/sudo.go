package instance

import (
	"maps"

	"github.com/hutch/hutch/runtime/internal/guest"
	"github.com/hutch/hutch/runtime/internal/process"
	"github.com/hutch/hutch/runtime/internal/sudo"
)

// sudoStarters has each command start in the tree of the process that asked, and so under its limits, filter and clock.
func (i *Instance) sudoStarters() map[int]sudo.Starter {
	starters := map[int]sudo.Starter{}
	for _, tree := range i.Processes.trees() {
		start := func(request sudo.Request) (int, <-chan struct{}, error) { return i.startForSudo(tree, request) }
		for _, pid := range tree.PIDs() {
			starters[pid] = start
		}
	}
	return starters
}

func (i *Instance) startForSudo(tree *process.Process, request sudo.Request) (pid int, exited <-chan struct{}, err error) {
	err = i.Processes.whileThawed(func() error {
		return tree.Join(func(spawn func(process.Spec) (*guest.Process, error)) error {
			account, err := i.Account(request.User)
			if err != nil {
				return err
			}
			if request.Workdir == "~" {
				request.Workdir = account.Home
			}
			request.Env["SUDO_USER"], request.Env["LOGNAME"] = request.Env["USER"], account.Name
			maps.Copy(request.Env, account.Variables())
			started, err := spawn(process.Spec{
				Argv: request.Argv, Env: request.Env, Workdir: request.Workdir, UID: account.UID, GID: account.GID, Files: request.Files, Launcher: i.launch,
			})
			if err == nil {
				pid, exited = started.PID, started.Exited
			}
			return err
		})
	})
	return pid, exited, err
}
