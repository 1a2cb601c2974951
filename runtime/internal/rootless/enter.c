// Enters the user and mount namespaces before the Go runtime starts, since only a process with one thread may.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enter.h"

enum { MAX_WORDS = 1024, MAPPERS = 2 };

struct entry hutch_entry;

static void fail(int outcome)
{
	if (hutch_entry.outcome == ENTERED)
		hutch_entry = (struct entry){outcome, errno};
}

// The child stays outside, where its set-uid program has power, and waits for a byte that says the namespace is there.
static pid_t start_mapper(char *command, const int link[2])
{
	pid_t pid = fork();
	if (pid != 0)
		return pid;
	char *words[MAX_WORDS + 1] = {0}, go;
	for (int i = 0; i < MAX_WORDS && command; i++)
		words[i] = strsep(&command, "\n");
	if (close(link[0]) || read(link[1], &go, 1) != 1 || dup2(link[1], STDOUT_FILENO) < 0 || dup2(link[1], STDERR_FILENO) < 0)
		_exit(1);
	execve(words[0], words, (char *[]){NULL});
	perror(words[0]);
	_exit(1);
}

static void map_ids(char *commands[MAPPERS])
{
	int link[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link))
		return fail(FAILED_FORK);
	pid_t mappers[MAPPERS];
	for (int i = 0; i < MAPPERS; i++)
		if ((mappers[i] = start_mapper(commands[i], link)) < 0)
			fail(FAILED_FORK);
	close(link[1]);
	if (hutch_entry.outcome == ENTERED && (unshare(CLONE_NEWUSER) || send(link[0], "go", MAPPERS, MSG_NOSIGNAL) != MAPPERS))
		fail(FAILED_USER_NAMESPACE);
	shutdown(link[0], SHUT_WR);
	for (int i = 0, status; i < MAPPERS; i++)
		if (mappers[i] > 0 && (waitpid(mappers[i], &status, 0) < 0 || status != 0))
			fail(FAILED_MAPPING);
	recv(link[0], hutch_entry.complaint, sizeof hutch_entry.complaint - 1, MSG_DONTWAIT);
	close(link[0]);
}

__attribute__((constructor)) static void enter_namespaces(void)
{
	char *commands[MAPPERS] = {getenv(UID_COMMAND_VARIABLE), getenv(GID_COMMAND_VARIABLE)};
	if (!commands[0] || !commands[1])
		return;
	prctl(PR_SET_NAME, program_invocation_short_name); // or ps would show "exe"
	map_ids(commands);
	// Even a detached mount can be made only by a process whose user namespace owns its mount namespace.
	if (hutch_entry.outcome == ENTERED && unshare(CLONE_NEWNS))
		fail(FAILED_MOUNT_NAMESPACE);
}
