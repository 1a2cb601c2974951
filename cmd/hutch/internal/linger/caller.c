// Hands a call to a worker before Go's runtime starts, which alone takes longer than a warm job. If that returns, the
// process is as it was, and runs the job itself.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

enum {
	WORKERS_PER_PROCESSOR = 2,
	PATIENCE_SECONDS = 5,   // for a worker that is free, and yet does not answer
	REPEAT_GRACE_MS = 1000, // as in package cli
};

struct call {
	struct request request;
	char folder[PATH_MAX], **argv;
};

struct attempt hutch_attempt;

// This errs towards yes, as for an argument that is the program's. The worker parses the flags, and declines.
static int may_linger(int argc, char **argv)
{
	if (argc < 3 || (strcmp(argv[1], "run") && strcmp(argv[1], "exec")))
		return 0;
	int asked = *(getenv(LINGER_VARIABLE) ?: "");
	for (int i = 2; i < argc && !asked; i++)
		asked = !strncmp(argv[i], "--linger", strlen("--linger"));
	return asked && !getenv(ATTEMPT_VARIABLE);
}

// As host.Home does.
static int find_home(char home[PATH_MAX])
{
	const char *chosen = getenv("HUTCH_HOME") ?: "", *state = getenv("XDG_STATE_HOME") ?: "", *user = getenv("HOME") ?: "";
	if (*chosen || geteuid() == 0)
		return snprintf(home, PATH_MAX, "%s", *chosen ? chosen : "/var/lib/hutch") >= PATH_MAX;
	if (*state == '/')
		return snprintf(home, PATH_MAX, "%s/hutch", state) >= PATH_MAX;
	return !*user || snprintf(home, PATH_MAX, "%s/.local/state/hutch", user) >= PATH_MAX;
}

// A terminal's job control holds only for the processes of its own session.
static int is_under_job_control(int fd)
{
	struct termios modes;
	return fd <= STDERR_FILENO && !tcgetattr(fd, &modes) && (fd == STDIN_FILENO || modes.c_lflag & TOSTOP);
}

// Returns nonzero if a worker could not use the descriptors as this process would.
static int list_descriptors(struct request *request)
{
	DIR *list = opendir("/proc/self/fd");
	if (!list)
		return -1;
	int unfit = 0;
	for (struct dirent *entry; !unfit && (entry = readdir(list));) {
		int fd = atoi(entry->d_name);
		if (*entry->d_name == '.' || fd == dirfd(list))
			continue;
		if (!(unfit = request->fd_count == MOST_FDS || is_under_job_control(fd)))
			request->fds[request->fd_count++] = fd;
	}
	closedir(list);
	return unfit || request->fds[STDERR_FILENO] != STDERR_FILENO; // Go would open a standard stream that is closed.
}

static int receive(int worker, struct reply *reply) { return recv(worker, reply, sizeof *reply, MSG_WAITALL) == sizeof *reply; }

// The kernel shows a process's binary only to those who may inspect it, which a caller under Landlock, say, may not.
static int is_own_worker(int worker)
{
	struct ucred peer;
	struct reply ready;
	struct stat own, theirs;
	char binary[32];
	if (getsockopt(worker, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) || peer.uid != geteuid() ||
	    stat("/proc/self/exe", &own) || !receive(worker, &ready))
		return 0;
	snprintf(binary, sizeof binary, "/proc/%d/exe", ready.value);
	return !stat(binary, &theirs) && own.st_dev == theirs.st_dev && own.st_ino == theirs.st_ino;
}

// A worker has room for one connection that waits. So one that hangs delays one call, and the rest get EAGAIN.
static int connect_to(int worker, int slot)
{
	struct sockaddr_un address = {AF_UNIX, ""};
	struct timeval patience = {PATIENCE_SECONDS, 0};
	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" CALL_SOCKET, slot);
	return connect(worker, (struct sockaddr *)&address, sizeof address) || fcntl(worker, F_SETFL, 0) ||
	       setsockopt(worker, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) ||
	       setsockopt(worker, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

static void write_strings(FILE *to, char **strings)
{
	for (; *strings; strings++)
		fwrite(*strings, strlen(*strings) + 1, 1, to);
}

static int send_request(int worker, struct call *call)
{
	struct iovec parts[] = {{&call->request, sizeof call->request}, {0}};
	FILE *strings = open_memstream((char **)&parts[1].iov_base, &parts[1].iov_len);
	if (!strings)
		return -1;
	write_strings(strings, (char *[]){call->folder, NULL});
	write_strings(strings, call->argv);
	write_strings(strings, environ);
	int failed = ferror(strings) | fclose(strings);
	call->request.size = parts[1].iov_len;

	size_t fds_size = call->request.fd_count * sizeof(int);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof call->request.fds)] = {0};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2, .msg_control = control, .msg_controllen = CMSG_SPACE(fds_size)};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	*header = (struct cmsghdr){.cmsg_len = CMSG_LEN(fds_size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(header), call->request.fds, fds_size);
	failed = failed || sendmsg(worker, &message, MSG_NOSIGNAL) != (ssize_t)(parts[0].iov_len + parts[1].iov_len);
	free(parts[1].iov_base);
	return failed;
}

// Blocks the signals that interrupt hutch, and those that Go's runtime would drop. Returns a descriptor for the former.
static int catch_signals(sigset_t *before)
{
	static const int untouched[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t blocked, interrupting;
	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof untouched / sizeof *untouched; i++)
		sigdelset(&blocked, untouched[i]);
	sigprocmask(SIG_SETMASK, &blocked, before);
	sigemptyset(&interrupting);
	sigaddset(&interrupting, SIGINT);
	sigaddset(&interrupting, SIGTERM);
	sigaddset(&interrupting, SIGQUIT);
	struct sigaction hang_up;
	if (sigaction(SIGHUP, NULL, &hang_up) || hang_up.sa_handler != SIG_IGN) // as under nohup
		sigaddset(&interrupting, SIGHUP);
	return signalfd(-1, &interrupting, SFD_CLOEXEC);
}

static long now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// The first signal goes to the worker. A later one kills this process, and so the worker.
static void relay_signal(int signals, int worker, unsigned char *first)
{
	static long first_ms;
	struct signalfd_siginfo received;
	if (read(signals, &received, sizeof received) != sizeof received)
		return;
	if (!*first) {
		*first = received.ssi_signo, first_ms = now_ms();
		send(worker, first, 1, MSG_NOSIGNAL);
	} else if (now_ms() - first_ms > REPEAT_GRACE_MS) {
		sigset_t one;
		sigemptyset(&one);
		sigaddset(&one, received.ssi_signo);
		raise(received.ssi_signo);
		sigprocmask(SIG_UNBLOCK, &one, NULL);
		sigprocmask(SIG_BLOCK, &one, NULL); // It was ignored.
	}
}

// Returns the worker's last reply. It waits for the hang-up, since a worker lets go of the descriptors before that.
static struct reply await_end(int worker, int signals, unsigned char *first_signal)
{
	struct reply last = {REPLY_READY, 0};
	for (struct reply next;;) {
		struct pollfd waiting[] = {{worker, POLLIN, 0}, {signals, POLLIN, 0}};
		poll(waiting, 2, -1);
		if (waiting[1].revents)
			relay_signal(signals, worker, first_signal);
		if (waiting[0].revents && !receive(worker, &next))
			return last;
		if (waiting[0].revents)
			last = next;
	}
}

static void hand_over(int worker, struct call *call)
{
	sigset_t before;
	unsigned char first_signal = 0;
	int signals = catch_signals(&before);
	if (signals >= 0 && !send_request(worker, call)) {
		struct reply last = await_end(worker, signals, &first_signal);
		if (last.kind == REPLY_EXIT)
			_exit(last.value);
		if (last.kind != REPLY_READY)
			hutch_attempt = (struct attempt){.lost = last.kind == REPLY_TAKEN};
	}
	close(signals);
	if (first_signal)
		raise(first_signal);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

// Returns whether the next slot is worth trying. After a dead worker it is not: a cold run clears what that has left.
static int try_slot(const char *home, int number, struct call *call)
{
	char path[PATH_MAX + 64];
	snprintf(path, sizeof path, "%s/" POOL_FOLDER "/%016" PRIx64 "-%d", home, hutch_attempt.key, number);
	int slot = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), go_on = 1;
	if (slot < 0)
		return go_on;
	if (!flock(slot, LOCK_EX | LOCK_NB)) {
		int worker = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		int failed = connect_to(worker, slot);
		go_on = failed && errno != ECONNREFUSED;
		if (!failed && is_own_worker(worker))
			hand_over(worker, call);
		close(worker);
	}
	close(slot);
	return go_on;
}

__attribute__((constructor(102))) static void try_pool(int argc, char **argv)
{
	if (!may_linger(argc, argv))
		return;
	struct call call = {.request.argc = argc, .argv = argv};
	char home[PATH_MAX];
	struct stat folder;
	cpu_set_t processors;
	if (find_home(home) || !getcwd(call.folder, sizeof call.folder) || stat(".", &folder) ||
	    sched_getaffinity(0, sizeof processors, &processors) || !(hutch_attempt.key = hutch_pool_key(home, call.folder)))
		return;
	hutch_attempt.slots = 1;
	if (list_descriptors(&call.request))
		return;
	call.request.folder_device = folder.st_dev;
	call.request.folder_inode = folder.st_ino;
	hutch_attempt.slots = WORKERS_PER_PROCESSOR * CPU_COUNT(&processors);
	for (int number = 0; number < hutch_attempt.slots && try_slot(home, number, &call);)
		number++;
}
