// Carries out a list of mount actions. What to mount is decided on the host.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

enum { FROM_DESCRIPTOR = 0x4, FOLLOW_TARGET_LINKS = 0x10 }; // move_mount's flags, which older C libraries lack

// A path that this kernel does not have needs no mask.
static int mask(const char *cover, const char *path) { return mount(cover, path, NULL, MS_BIND, NULL) && errno != ENOENT; }

static int make_read_only(const char *path)
{
	if (mount(path, path, NULL, MS_BIND | MS_REC, NULL))
		return errno != ENOENT;
	return mount(NULL, path, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

static int write_file(const char *path, const char *text)
{
	int file = open(path, O_WRONLY | O_CLOEXEC);
	return file < 0 || write(file, text, strlen(text)) < 0 || close(file);
}

// Stacks the old root on the new one and detaches it, which needs no folder to hold it.
static int pivot(void) { return syscall(SYS_pivot_root, ".", ".") || umount2(".", MNT_DETACH) || chdir("/"); }

static int perform(struct mount_action action, char **cursor, int **next_fd)
{
	const char *source = hutch_next_string(cursor), *target = hutch_next_string(cursor);
	const char *type = hutch_next_string(cursor), *data = hutch_next_string(cursor);
	switch (action.kind) {
	case ACTION_MOUNT:
		return mount(source, target, type, action.flags, data);
	case ACTION_ATTACH:
		return syscall(SYS_move_mount, *(*next_fd)++, "", AT_FDCWD, target, FROM_DESCRIPTOR | FOLLOW_TARGET_LINKS);
	case ACTION_ENTER:
		return chdir(target);
	case ACTION_MASK:
		return mask(source, target);
	case ACTION_READ_ONLY:
		return make_read_only(target);
	case ACTION_WRITE:
		return write_file(target, data);
	case ACTION_FOLDER:
		return mkdir(target, 0755);
	case ACTION_PIVOT:
		return pivot();
	}
	errno = EINVAL;
	return -1;
}

struct event hutch_mount_all(const struct request *request)
{
	long size;
	char *details = hutch_map_details(request, &size), *cursor = details;
	if (!details)
		return (struct event){EVENT_FAILED, errno, -1};
	struct event outcome = {EVENT_READY, 0, 0};
	int *next_fd = request->fds;
	for (int index = 0; outcome.kind == EVENT_READY; index++) {
		struct mount_action action;
		memcpy(&action, cursor, sizeof action);
		cursor += sizeof action;
		if (action.kind == ACTION_END)
			break;
		if (perform(action, &cursor, &next_fd))
			outcome = (struct event){EVENT_FAILED, errno, index};
	}
	munmap(details, size);
	return outcome;
}

// An ioctl could add the address only under a second name, which programs would list as an interface.
int hutch_raise_loopback(void)
{
	enum { LOOPBACK_INDEX = 1 };
	struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	struct {
		struct nlmsghdr header;
		struct ifaddrmsg link;
		struct rtattr attribute;
		uint32_t address;
	} add = {
		{.nlmsg_len = sizeof add, .nlmsg_type = RTM_NEWADDR, .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK},
		{.ifa_family = AF_INET, .ifa_prefixlen = 8, .ifa_scope = RT_SCOPE_HOST, .ifa_index = LOOPBACK_INDEX},
		{.rta_len = RTA_LENGTH(sizeof add.address), .rta_type = IFA_LOCAL},
		htonl(SECOND_ADDRESS),
	};
	struct {
		struct nlmsghdr header;
		struct nlmsgerr outcome;
	} answer;
	int route = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (route < 0 || ioctl(route, SIOCSIFFLAGS, &loopback) || write(route, &add, sizeof add) < 0 ||
	    read(route, &answer, sizeof answer) < 0 || close(route))
		return -1;
	errno = -answer.outcome.error;
	return errno;
}
