package judge0

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/grading"
	"github.com/hutch/hutch/runtime/job"
)

const maxRuns = 20

// submission is what was asked for, and what has come of it so far.
type submission struct {
	token                           string
	languageID, runs                int
	source, stdin, expected, zipped *string
	compilerOptions, arguments      string
	mergeStderr, network            bool
	limits                          job.Limits
	created, finished               time.Time
	verdict
}

// reader makes the submissions of one request.
type reader struct {
	encoded bool
	most    job.Limits
	hosts   []string
	// room is what its archives may still extract to.
	room job.Size
}

func (r *reader) read(p params) (s submission, j job.Job, err error) {
	s = submission{
		token: uuid.NewString(), compilerOptions: p.text("compiler_options"), arguments: p.text("command_line_arguments"),
		mergeStderr: p.isTrue("redirect_stderr_to_stdout"), network: p.isTrue("enable_network"), created: time.Now(), verdict: verdict{status: inQueue},
	}
	var errs [6]error
	s.source, errs[0] = p.content("source_code", r.encoded)
	s.stdin, errs[1] = p.content("stdin", r.encoded)
	s.expected, errs[2] = p.content("expected_output", r.encoded)
	s.zipped, errs[3] = p.content("additional_files", true)
	s.limits, errs[4] = p.limits(r.most)
	errs[5] = readLimit(p, &s.runs, grading.Limit[int]{Field: "number_of_runs", Unit: 1, Usual: 1, Least: 1, Most: maxRuns}, false)
	s.languageID, _ = strconv.Atoi(p.text("language_id")) // No language has 0.
	if err = cmp.Or(r.check(p, s), cmp.Or(errs[:]...)); err != nil {
		return s, j, err
	}
	j, err = r.job(p, s)
	return s, j, err
}

func (r *reader) check(p params, s submission) error {
	l, blank := languageOf(s.languageID), strings.TrimSpace(valueOf(s.source)) == ""
	switch {
	case p.text("language_id") == "":
		return grading.BadField("language_id", "can't be blank")
	case l == nil:
		return grading.BadField("language_id", "language with id %.40s doesn't exist", p.text("language_id"))
	case s.languageID != multiFile && strings.TrimSpace(p.text("source_code")) == "":
		return grading.BadField("source_code", "can't be blank")
	case s.languageID == multiFile && !blank:
		return grading.BadField("source_code", "must be blank")
	case strings.TrimSpace(p.text("callback_url")) != "":
		return grading.BadField("callback_url", "setting callback_url is not allowed, since the server calls no one: use wait=true, or poll by token")
	case strings.TrimSpace(s.compilerOptions) != "" && !l.compiled:
		return grading.BadField("compiler_options", "setting compiler options is only allowed for compiled languages")
	case s.network && len(r.hosts) == 0:
		return grading.BadField("enable_network", "enabling network is not allowed: the operator grants hosts with --allow-host")
	}
	for _, name := range []string{"enable_per_process_and_thread_time_limit", "enable_per_process_and_thread_memory_limit"} {
		if p.isTrue(name) {
			return grading.BadField(name, "this option cannot be enabled: limits hold for all processes together")
		}
	}
	return nil
}

func (r *reader) job(p params, s submission) (j job.Job, err error) {
	l := languageOf(s.languageID)
	j = job.Job{
		Language: l.name, Code: valueOf(s.source), Filename: l.file, Stdin: valueOf(s.stdin), MergeStderr: s.mergeStderr,
		Limits: s.limits, Collect: job.Collect{Paths: []string{}},
	}
	if p.text("max_file_size") != "" { // The files are listed for their sizes alone.
		j.Collect = job.Collect{Paths: []string{".", "/tmp"}, Exclude: []string{}, MaxFileSize: 1, Store: new(false)}
	}
	if s.network {
		j.AllowHosts = r.hosts
	}
	var errs [3]error
	j.Args, errs[0] = p.words("command_line_arguments")
	j.CompileArgs, errs[1] = p.words("compiler_options")
	if valueOf(s.zipped) != "" {
		j.Files, errs[2] = extract(*s.zipped, l.file, &r.room)
	}
	if l.name == "cpp" { // Later standards reserve names that programs for Judge0's compilers use.
		j.CompileArgs = slices.Insert(j.CompileArgs, 0, "-std=gnu++17")
	}
	if err = cmp.Or(errs[:]...); err == nil && s.languageID == multiFile {
		err = useScripts(&j)
	}
	return j, err
}

// useScripts runs a multi-file program, in the image that has every language.
func useScripts(j *job.Job) error {
	script := func(name string) string {
		if at := slices.IndexFunc(j.Files, func(f job.Input) bool { return f.Path == name || f.Path == name+".sh" }); at >= 0 {
			return j.Files[at].Path
		}
		return ""
	}
	if script("run") == "" {
		return grading.BadField("additional_files", "must hold a script called run")
	}
	if j.Image, j.Code, j.Command = "polyglot", "", []string{"bash", script("run")}; script("compile") != "" {
		j.Setup = []string{"bash " + script("compile")}
	}
	return nil
}

func valueOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
