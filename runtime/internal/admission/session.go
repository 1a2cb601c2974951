package admission

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hutch/hutch/runtime/internal/egress"
	"github.com/hutch/hutch/runtime/internal/policy"
	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/seccomp"
)

// backgroundOutput is less than a step's, since the supervisor holds it for many processes at once.
const backgroundOutput job.Size = 1 << 20

// Session is what steps inherit.
type Session struct {
	// Job has its defaults filled in but for Collect, whose paths follow each step's own workdir.
	Job     job.Job
	Profile *seccomp.Profile
	// Options are those that it was started with, and Egress what follows from them and from its secrets.
	Options job.Options
	Egress  egress.Settings
}

// Admit checks a step.
func (s Session) Admit(j job.Job, options job.Options) (*Admitted, error) {
	if j.Background {
		limits := s.Job.Limits
		switch {
		case j.Limits.CPUs > limits.CPUs || j.Limits.Pids > limits.Pids:
			return nil, job.Invalid("session_fixed", "a process runs within its session's %v cpus and %d pids: ask for less, or create another session", limits.CPUs, limits.Pids)
		case options.Out != "" || options.Patch != "":
			return nil, job.Invalid("conflict", "a process lists no files, so it takes no --out or --patch: give them to \"hutch session changes\"")
		}
		j.Limits.Output, j.KeepStdin = cmp.Or(j.Limits.Output, min(limits.Output, backgroundOutput)), j.KeepStdin || !j.TTY.IsZero()
	}
	return admit(j, options, &s)
}

func (s Session) inherit(j job.Job) (job.Job, error) {
	if len(j.Mounts) > 0 && slices.Equal(policy.ResolveMounts(j.Mounts), policy.ResolveMounts(s.Job.Mounts)) {
		j.Mounts = nil
	}
	if len(j.Command) == 0 {
		if j.Filename == "" {
			j.Language = cmp.Or(j.Language, s.Job.Language)
		}
		if j.AllowedImports == nil {
			j.AllowedImports = s.Job.AllowedImports
		}
	}
	env := map[string]string{}
	maps.Copy(env, s.Job.Env)
	maps.Copy(env, j.Env)
	j.Env = env
	err := inheritFields(reflect.ValueOf(&j).Elem(), reflect.ValueOf(s.Job), "", "")
	return j, err
}

// inheritFields goes by the tag "session". That of a struct holds for its fields that have none.
func inheritFields(step, session reflect.Value, prefix, outer string) error {
	for i := range step.NumField() {
		own, inherited, tag := step.Field(i), session.Field(i), step.Type().Field(i).Tag
		rule := cmp.Or(tag.Get("session"), outer)
		name, _, _ := strings.Cut(tag.Get("json"), ",")
		switch {
		case rule == "":
		case own.Kind() == reflect.Struct:
			if err := inheritFields(own, inherited, prefix+name+".", rule); err != nil {
				return err
			}
		case own.IsZero(), rule == "fixed" && own.Kind() == reflect.Slice && own.Len() == 0:
			own.Set(inherited)
		case rule == "fixed" && !reflect.DeepEqual(own.Interface(), inherited.Interface()):
			return job.Invalid("session_fixed", "%s was fixed when the session was created: leave it out of the step, or create another session", prefix+name)
		}
	}
	return nil
}
