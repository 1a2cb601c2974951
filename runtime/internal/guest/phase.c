// What happens between the guest's fork and the job's exec. hutch_confine.py does the same for a forked interpreter.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

static _Noreturn void fail(const struct request *request, int stage, const uint64_t *pass)
{
	hutch_send_event(request->events, (struct event){EVENT_FAILED, errno, stage}, -1, pass);
	for (;;)
		syscall(SYS_exit_group, 127, 0, 0, pass ? pass[0] : 0, pass ? pass[1] : 0);
}

static char **read_strings(char **cursor, uint32_t count)
{
	char **strings = calloc(count + 1, sizeof *strings);
	for (uint32_t i = 0; strings && i < count; i++)
		strings[i] = hutch_next_string(cursor);
	return strings;
}

static int join_cgroups(const int *files, int count)
{
	for (int i = 0; i < count; i++)
		if (write(files[i], "0", 1) != 1)
			return -1;
	// When the host runs short, the kernel should pick a job before hutch or its neighbours.
	// Unless the process is dumpable, that file may belong to the host's root. Its capabilities keep jobs out meanwhile.
	int score = prctl(PR_SET_DUMPABLE, 1) ? -1 : open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (score < 0 || write(score, "1000", 4) != 4 || prctl(PR_SET_DUMPABLE, 0))
		return -1;
	// After joining, so that the job sees its own group as the root.
	return unshare(CLONE_NEWCGROUP);
}

static int take_streams(const int *streams, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (dup2(streams[i], i) < 0)
			return -1;
	sigset_t none;
	sigemptyset(&none);
	if (setsid() < 0)
		return -1;
	ioctl(0, TIOCSCTTY, 0); // It fails for anything but a terminal that no session has, and those are the sandbox's own.
	return sigprocmask(SIG_SETMASK, &none, NULL);
}

// The hard limit stays, since programs raise their own stack.
static int limit_stack(uint64_t bytes)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_STACK, &limit))
		return -1;
	limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
	return bytes && setrlimit(RLIMIT_STACK, &limit);
}

static int drop_privilege(uint32_t uid, uint32_t gid, uint64_t keep)
{
	// The bounding set goes first, while CAP_SETPCAP is held. It is what uid 0 gets back at exec.
	for (int capability = 0; capability < 64; capability++)
		if (!(keep >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) && errno != EINVAL)
			return -1;
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[2] = {{keep, keep, 0}, {keep >> 32, keep >> 32, 0}};
	return syscall(SYS_setgroups, 0, NULL) || syscall(SYS_setresgid, gid, gid, gid) || syscall(SYS_setresuid, uid, uid, uid) ||
	       syscall(SYS_capset, &header, sets) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

// Searches PATH as a shell does. It runs before the filter is loaded, so a profile need not allow the search.
static const char *find_program(const char *name, char **environment)
{
	static char candidate[PATH_MAX];
	if (strchr(name, '/'))
		return name;
	const char *folders = "";
	for (; *environment; environment++)
		if (!strncmp(*environment, "PATH=", 5))
			folders = *environment + 5;
	int error = ENOENT;
	while (*folders) {
		int length = strcspn(folders, ":");
		struct stat file;
		if (snprintf(candidate, sizeof candidate, "%.*s%s%s", length, folders, length ? "/" : "", name) < PATH_MAX &&
		    !stat(candidate, &file) && S_ISREG(file.st_mode)) {
			if (!access(candidate, X_OK))
				return candidate;
			error = EACCES;
		}
		folders += length + (folders[length] == ':');
	}
	errno = error;
	return NULL;
}

// Descriptors in flight count against a uid that all sandboxes share, so any job can make passing one fail. The host then
// takes the listener itself, and says when it has.
static int announce(int events, int listener, const uint64_t *pass)
{
	if (!hutch_send_event(events, (struct event){EVENT_READY, 0, 0}, listener, pass))
		return 0;
	char taken;
	struct iovec body = {&taken, 1};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
	return errno != ETOOMANYREFS || hutch_send_event(events, (struct event){EVENT_READY, listener, 0}, -1, pass) ||
	       syscall(SYS_recvmsg, events, &message, 0, pass[0], pass[1]) != 1;
}

_Noreturn void hutch_become_phase(const struct request *request)
{
	long size;
	char *cursor = hutch_map_details(request, &size);
	if (!cursor)
		fail(request, STAGE_FORK, NULL);
	const struct spawn_request *phase = (const void *)cursor;
	struct sock_fprog filter = {phase->filter_length, (void *)(phase + 1)};
	cursor = (char *)(filter.filter + filter.len);
	const char *workdir = hutch_next_string(&cursor);
	char **argv = read_strings(&cursor, phase->argc);
	char **environment = read_strings(&cursor, phase->envc);
	if (!argv || !environment)
		fail(request, STAGE_FORK, NULL);

	if (join_cgroups(request->fds + phase->streams, request->fd_count - phase->streams))
		fail(request, STAGE_CGROUP, NULL);
	if (take_streams(request->fds, phase->streams))
		fail(request, STAGE_STREAMS, NULL);
	if (limit_stack(phase->stack) || drop_privilege(phase->uid, phase->gid, phase->capabilities))
		fail(request, STAGE_IDS, NULL);
	if (chdir(workdir))
		fail(request, STAGE_WORKDIR, NULL);
	const char *program = find_program(argv[0], environment);
	if (!program)
		fail(request, STAGE_EXEC, NULL);

	int flags = phase->wants_listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0;
	int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
	if (listener < 0)
		fail(request, STAGE_FILTER, NULL);

	// From here every call must carry the pass. Exec closes every descriptor but the streams, the listener too.
	if (announce(request->events, phase->wants_listener ? listener : -1, phase->pass))
		fail(request, STAGE_FILTER, phase->pass);
	syscall(SYS_execve, program, argv, environment, phase->pass[0], phase->pass[1]);
	fail(request, STAGE_EXEC, phase->pass);
}
