// The key of a pool. Callers with one key would start processes that the kernel treats alike.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wire.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { IOPRIO_OF_PROCESS = 1, GET_MDWE = 66 };

// FNV-1a. The key only sorts one user's callers, so it need not resist anyone.
static uint64_t key = 0xcbf29ce484222325;
static char buffer[8 << 10];

static void add(const void *data, size_t size)
{
	for (const unsigned char *byte = data; size--; byte++)
		key = (key ^ *byte) * 0x100000001b3;
}

static void add_number(long number) { add(&number, sizeof number); }

static void add_text(const char *text) { add(text, strlen(text) + 1); }

// A file that this kernel lacks, it lacks for every caller.
static void add_file(int self, const char *name)
{
	int file = openat(self, name, O_RDONLY | O_CLOEXEC);
	for (ssize_t size; (size = read(file, buffer, sizeof buffer)) > 0;)
		add(buffer, size);
	add_number(close(file));
}

static int add_inode(int dir, const char *path)
{
	struct stat file;
	if (fstatat(dir, path, &file, 0))
		return -1;
	add_number(file.st_dev);
	add_number(file.st_ino);
	return 0;
}

static int add_credentials(int self)
{
	static const char *const fields[] = {"Umask", "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Specul", "THP", "Cpus_", "Mems_"};
	int file = openat(self, "status", O_RDONLY | O_CLOEXEC);
	ssize_t size = read(file, buffer, sizeof buffer);
	close(file);
	if (size <= 0 || size == sizeof buffer)
		return -1;
	buffer[size] = 0;
	// Nothing tells one seccomp filter from another.
	if (!strstr(buffer, "\nSeccomp:\t0\n"))
		return -1;
	for (char *rest = buffer, *line; (line = strsep(&rest, "\n"));)
		for (size_t i = 0; i < COUNT(fields); i++)
			if (!strncmp(line, fields[i], strlen(fields[i])))
				add_text(line);
	return 0;
}

static void add_namespaces(int self)
{
	static const char *const links[] = {"ns/cgroup", "ns/ipc", "ns/mnt", "ns/net", "ns/pid", "ns/time", "ns/user", "ns/uts"};
	for (size_t i = 0; i < COUNT(links); i++) {
		ssize_t size = readlinkat(self, links[i], buffer, sizeof buffer);
		add(buffer, size < 0 ? 0 : size);
	}
	// An ordinary user's worker has a copy of the mounts, which later changes may not reach.
	if (geteuid() != 0)
		add_file(self, "mountinfo");
}

static void add_resources(int self)
{
	add_file(self, "cgroup");
	add_file(self, "oom_score_adj");
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit = {0};
		getrlimit(resource, &limit);
		add(&limit, sizeof limit);
	}
	add_number(getpriority(PRIO_PROCESS, 0));
	add_number(sched_getscheduler(0));
	add_number(syscall(SYS_ioprio_get, IOPRIO_OF_PROCESS, 0));
}

uint64_t hutch_pool_key(const char *home, const char *folder)
{
	int self = open("/proc/self", O_PATH | O_CLOEXEC);
	int unknown = add_inode(self, "exe") || add_inode(AT_FDCWD, "/") || add_credentials(self);
	add_namespaces(self);
	add_resources(self);
	add_file(self, "attr/current");
	add_file(self, "loginuid");
	close(self);
	add_number(personality(0xffffffff));
	add_number(prctl(PR_GET_SECUREBITS, 0, 0, 0, 0));
	add_number(prctl(GET_MDWE, 0, 0, 0, 0));
	add_number(syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0));
	add_text(*home == '/' ? "" : folder);
	add_text(home);
	char names[] = RUNTIME_VARIABLES;
	for (char *rest = names, *name; (name = strsep(&rest, " "));)
		add_text(getenv(name) ?: "");
	return unknown ? 0 : key;
}
