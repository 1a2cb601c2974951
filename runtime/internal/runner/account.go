package runner

import (
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/instance"
	"github.com/hutch/hutch/runtime/job"
)

// Account returns who a job runs as, unless the policy forbids that account.
func (r *Runner) Account(a *admission.Admitted) (instance.Account, error) {
	return accountOf(r.Sandbox, a)
}

func accountOf(sandbox *instance.Instance, a *admission.Admitted) (instance.Account, error) {
	account, err := sandbox.Account(a.User)
	if err == nil && account.UID == 0 && a.RootForbidden {
		err = job.Invalid("policy", "the account %.80q is root, which the policy does not allow: choose another user", a.User)
	}
	return account, err
}
