package judge0

import (
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/jobs"
	"github.com/hutch/hutch/cmd/internal/joberror"
	"github.com/hutch/hutch/runtime/job"
)

// version is the release of Judge0 whose API this is. Its SDK chooses language numbers by it.
const version = "1.13.1"

func (h *handler) listLanguages(w http.ResponseWriter, r *http.Request) {
	list := []object{}
	for _, l := range knownLanguages {
		title, err := h.titleOf(r.Context(), &l)
		if joberror.IsInvalid(err) { // It is not installed.
			continue
		} else if err != nil {
			refuse(w, err)
			return
		}
		for _, id := range l.ids {
			list = append(list, object{"id": id, "name": title, "is_archived": false})
		}
	}
	httpserver.JSON(w, http.StatusOK, list)
}

func (h *handler) showLanguage(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.PathValue("id")) // No language has 0.
	l := languageOf(id)
	if l == nil {
		fail(w, http.StatusNotFound, "Not Found")
	} else if title, err := h.titleOf(r.Context(), l); err != nil {
		refuse(w, err)
	} else {
		httpserver.JSON(w, http.StatusOK, object{"id": id, "name": title, "is_archived": false, "source_file": l.file, "compile_cmd": nil, "run_cmd": nil})
	}
}

func listStatuses(w http.ResponseWriter, _ *http.Request) {
	var list []object
	for s := inQueue; s <= execFormatError; s++ {
		list = append(list, s.describe())
	}
	httpserver.JSON(w, http.StatusOK, list)
}

func about(w http.ResponseWriter, _ *http.Request) {
	httpserver.JSON(w, http.StatusOK, object{"version": version, "homepage": "", "source_code": "", "maintainer": "hutch"})
}

// configInfo has every field that Judge0's SDK requires before its first submission.
func (h *handler) configInfo(w http.ResponseWriter, _ *http.Request) {
	most, err := h.runner.Grants.Ceilings()
	if err != nil {
		refuse(w, err)
		return
	}
	usual, _ := params{}.limits(most) // Only what is given can be wrong.
	info := settingsOf(usual)
	for name, value := range settingsOf(most) {
		info["max_"+name] = value
	}
	maps.Copy(info, object{
		"maintenance_mode": false, "use_docs_as_homepage": false, "enable_wait_result": true, "enable_compiler_options": true,
		"allowed_languages_for_compile_options": []string{}, "enable_command_line_arguments": true, "enable_submission_delete": true,
		"enable_callbacks": false, "callbacks_max_tries": 0, "callbacks_timeout": 0, "enable_additional_files": true,
		"max_extract_size": int64(maxExtracted / kilobyte), "max_queue_size": jobs.MaxWaiting, "cpu_extra_time": 0, "max_cpu_extra_time": seconds(most.CPUTime),
		"enable_per_process_and_thread_time_limit": false, "allow_enable_per_process_and_thread_time_limit": false,
		"enable_per_process_and_thread_memory_limit": false, "allow_enable_per_process_and_thread_memory_limit": false,
		"number_of_runs": 1, "max_number_of_runs": maxRuns, "redirect_stderr_to_stdout": false, "enable_batched_submissions": true,
		"max_submission_batch_size": maxBatch, "submission_cache_duration": 0, "enable_network": false, "allow_enable_network": len(h.runner.Grants.Hosts) > 0,
	})
	httpserver.JSON(w, http.StatusOK, info)
}

// settingsOf gives limits in Judge0's names and units.
func settingsOf(l job.Limits) object {
	return object{
		"cpu_time_limit": seconds(l.CPUTime), "wall_time_limit": seconds(l.Timeout), "memory_limit": int64(l.Memory / kilobyte),
		"stack_limit": int64(l.Stack / kilobyte), "max_processes_and_or_threads": l.Pids, "max_file_size": int64(l.Output / kilobyte),
	}
}

func seconds(d job.Duration) float64 { return time.Duration(d).Seconds() }
