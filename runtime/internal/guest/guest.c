// PID 1 of a sandbox. It takes over before the Go runtime starts: it needs no package initialiser, and a process with
// one thread may fork.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

enum { CHILD_SIGNAL_FD = CONTROL_FD + 1, MAX_CHILDREN = 256, MAX_STOPS = 100 };

// The phases whose first process is alive, each with the socket that awaits its exit.
static struct {
	pid_t pid;
	int events;
	int stops;
} children[MAX_CHILDREN];

// The socket to which the sandbox's resolvers send their queries, until the host has it.
static int name_server = -1;

int hutch_send_event(int socket, struct event event, int fd, const uint64_t *pass)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
	struct iovec body = {&event, sizeof event};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
	if (fd >= 0) {
		message.msg_control = control;
		message.msg_controllen = sizeof control;
		struct cmsghdr *header = CMSG_FIRSTHDR(&message);
		*header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(header), &fd, sizeof fd);
	}
	return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT, pass ? pass[0] : 0, pass ? pass[1] : 0) < 0;
}

char *hutch_map_details(const struct request *request, long *size)
{
	*size = lseek(request->details, 0, SEEK_END);
	char *details = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, request->details, 0);
	return details == MAP_FAILED ? NULL : details;
}

char *hutch_next_string(char **cursor)
{
	char *string = *cursor;
	*cursor += strlen(string) + 1;
	return string;
}

static int open_name_server(void)
{
	struct sockaddr_in address = {AF_INET, htons(53), {htonl(NAME_SERVER_ADDRESS)}, {0}};
	int shared = 1; // so that a job's own server can listen on every address
	name_server = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return name_server < 0 || setsockopt(name_server, SOL_SOCKET, SO_REUSEADDR, &shared, sizeof shared) ||
	       bind(name_server, (struct sockaddr *)&address, sizeof address);
}

// The host gets the socket with the first query, so that a job which asks nothing costs it nothing. If the socket cannot
// be passed, the host takes it by its number.
static void hand_over_name_server(void)
{
	if (hutch_send_event(CONTROL_FD, (struct event){EVENT_READY, 0, 0}, name_server, NULL))
		hutch_send_event(CONTROL_FD, (struct event){EVENT_READY, name_server, 0}, -1, NULL);
	else
		close(name_server);
	name_server = -1;
}

static pid_t fork_with(unsigned long namespaces) { return syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0); }

static void refuse(const struct request *request, int error)
{
	hutch_send_event(request->events, (struct event){EVENT_FAILED, error, STAGE_FORK}, -1, NULL);
}

static void spawn(struct request *request)
{
	int slot = 0;
	while (slot < MAX_CHILDREN && children[slot].pid)
		slot++;
	if (slot == MAX_CHILDREN)
		return refuse(request, EMFILE);
	pid_t pid = fork_with(0);
	if (pid == 0)
		hutch_become_phase(request);
	if (pid < 0)
		return refuse(request, errno);
	children[slot].pid = pid;
	children[slot].events = request->events;
	children[slot].stops = 0;
	request->events = -1;
}

// The child becomes the guest of a new sandbox, and the request's event socket its control socket.
static void clone_sandbox(struct request *request)
{
	pid_t pid = fork_with(CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS);
	if (pid < 0)
		refuse(request, errno);
	if (pid != 0)
		return;
	memset(children, 0, sizeof children);
	struct event outcome = hutch_raise_loopback() ? (struct event){EVENT_FAILED, errno, -1} : hutch_mount_all(request);
	if (dup3(request->events, CONTROL_FD, O_CLOEXEC) < 0 || syscall(SYS_close_range, CHILD_SIGNAL_FD + 1, ~0U, 0))
		_exit(1);
	if (outcome.kind == EVENT_READY && open_name_server())
		outcome = (struct event){EVENT_FAILED, errno, -1};
	hutch_send_event(CONTROL_FD, outcome, -1, NULL);
	if (outcome.kind != EVENT_READY)
		_exit(1);
}

static void serve_request(void)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_FDS * sizeof(int))];
	char kind;
	struct iovec body = {&kind, 1};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
	// The host has closed the socket or has died. When PID 1 exits, the kernel kills everything else inside.
	if (recvmsg(CONTROL_FD, &message, MSG_CMSG_CLOEXEC) <= 0)
		_exit(0);
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (!header || message.msg_flags & MSG_CTRUNC)
		_exit(1);
	int *fds = (int *)CMSG_DATA(header);
	struct request request = {kind, fds[0], fds[1], fds + 2, (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) - 2};

	if (kind == REQUEST_SPAWN)
		spawn(&request);
	else if (kind == REQUEST_CLONE)
		clone_sandbox(&request);
	else
		hutch_send_event(request.events, hutch_mount_all(&request), -1, NULL);

	close(request.details);
	close(request.events);
	for (int i = 0; i < request.fd_count; i++)
		close(request.fds[i]);
}

// Until its exec, a child has the guest's name.
static int is_starting(pid_t pid)
{
	char path[32], name[32] = {0};
	snprintf(path, sizeof path, "/proc/%d/comm", pid);
	int file = open(path, O_RDONLY | O_CLOEXEC);
	int starting = file >= 0 && read(file, name, sizeof name - 1) > 0 && !strcmp(name, GUEST_ARGUMENT "\n");
	close(file);
	return starting;
}

static void note_change(int slot, int status, const struct rusage *usage)
{
	pid_t pid = children[slot].pid;
	if (!WIFSTOPPED(status)) {
		hutch_send_event(children[slot].events, (struct event){EVENT_EXITED, status, usage->ru_maxrss}, -1, NULL);
		close(children[slot].events);
		children[slot].pid = 0;
	} else if (is_starting(pid)) {
		// Another process has stopped it. The host waits for it, and its clock does not run yet.
		kill(pid, ++children[slot].stops > MAX_STOPS ? SIGKILL : SIGCONT);
	}
}

static void reap(void)
{
	struct signalfd_siginfo ignored;
	if (read(CHILD_SIGNAL_FD, &ignored, sizeof ignored) < 0 && errno != EAGAIN)
		_exit(1);
	int status;
	struct rusage usage;
	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | WUNTRACED | __WALL, &usage)) > 0;)
		for (int slot = 0; slot < MAX_CHILDREN; slot++)
			if (children[slot].pid == pid)
				note_change(slot, status, &usage);
}

static int prepare(void)
{
	// An ignored signal would stay ignored in every phase. With no handler, the job cannot signal PID 1 either.
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	umask(022);
	prctl(PR_SET_TIMERSLACK, 50000UL); // Linux's default, in place of that of the thread that started the guest
	return prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NAME, GUEST_ARGUMENT) || sigprocmask(SIG_SETMASK, &child, NULL) ||
	       fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC) || signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK) != CHILD_SIGNAL_FD ||
	       hutch_raise_loopback() || open_name_server();
}

__attribute__((constructor(101))) static void run_guest(int argc, char **argv)
{
	if (argc != 2 || strcmp(argv[1], GUEST_ARGUMENT) || getpid() != 1)
		return;
	if (prepare())
		_exit(1);
	for (;;) {
		struct pollfd waiting[] = {{CONTROL_FD, POLLIN, 0}, {CHILD_SIGNAL_FD, POLLIN, 0}, {name_server, POLLIN, 0}};
		if (poll(waiting, 3, -1) < 0 && errno != EINTR)
			_exit(1);
		if (waiting[2].revents)
			hand_over_name_server();
		if (waiting[1].revents)
			reap();
		if (waiting[0].revents)
			serve_request();
	}
}
