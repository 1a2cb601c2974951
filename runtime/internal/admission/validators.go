package admission

import (
	"errors"

	"github.com/hutch/hutch/runtime/job"
)

// Validators are the programs that decide a job's cases. One that the job does not have is nil.
type Validators struct{ Checker, Interactor *Admitted }

func admitValidators(j job.Job, options job.Options) (v Validators, err error) {
	if v.Checker, err = admitValidator("checker", j.Checker, j.Collect.Workspace, options); err == nil {
		v.Interactor, err = admitValidator("interactor", j.Interactor, j.Collect.Workspace, options)
	}
	return v, err
}

// admitValidator holds it to the operator's rules as any job is, but gives it none of the operator's streams.
func admitValidator(role string, program *job.Program, workspace string, options job.Options) (*Admitted, error) {
	if program == nil {
		return nil, nil
	}
	j := program.Job()
	j.Collect = job.Collect{Paths: []string{}, Workspace: workspace}
	a, err := admit(j, job.Options{
		Home: options.Home, Policy: options.Policy, AllowMissing: options.AllowMissing, AllowPaths: options.AllowPaths, RestrictPaths: options.RestrictPaths,
	}, nil)
	if err != nil {
		return nil, About(role, err)
	}
	a.Role, a.Buffered = role, true
	return a, nil
}

// About has a refusal name the part of the Job that it is about. Any other error stays as it is.
func About(part string, err error) error {
	if refused, ok := errors.AsType[*job.Error](err); ok && refused.Status == job.InvalidJob {
		return job.Invalid(refused.Reason, "%s: %s", part, refused.Message)
	}
	return err
}
