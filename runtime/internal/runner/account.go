package runner

import (
	"github.com/hutch/hutch/runtime/internal/admission"
	"github.com/hutch/hutch/runtime/internal/instance"
)

// Account returns who a job runs as, unless the policy forbids that account.
func (r *Runner) Account(a *admission.Admitted) (instance.Account, error) {
	return accountOf(r.Sandbox, a)
}
