// The protocol between the host and the guest. Both ends are one binary, so it has no version.
//
// A request is one byte on the control socket. Its descriptors are a memfd with the details, a socket for the events
// that answer it, and then the request's own. The guest trusts the host; the host trusts nothing that comes back.
#ifndef HUTCH_WIRE_H
#define HUTCH_WIRE_H

#include <stdint.h>

#define GUEST_ARGUMENT "hutch-guest"

enum { CONTROL_FD = 3, MAX_FDS = 250 };

// 127.0.0.53, which leaves port 53 of localhost to the job.
enum { NAME_SERVER_ADDRESS = 0x7f000035 };

// 127.0.0.2. Without an address besides 127.0.0.1, glibc takes a machine to have no IPv4.
enum { SECOND_ADDRESS = 0x7f000002 };

enum request_kind { REQUEST_SPAWN = 1, REQUEST_MOUNT, REQUEST_CLONE };

enum event_kind { EVENT_READY = 1, EVENT_FAILED, EVENT_EXITED };

struct event {
	int32_t kind;
	int32_t value; // errno, a wait status, or with EVENT_READY the number of a listener that could not be passed
	int32_t stage; // an enum spawn_stage, the index of a mount action, or with EVENT_EXITED the peak resident set in KiB
};

enum spawn_stage { STAGE_FORK, STAGE_CGROUP, STAGE_STREAMS, STAGE_IDS, STAGE_WORKDIR, STAGE_FILTER, STAGE_EXEC };

// Followed by the filter, then by strings that end in NUL: the working directory, argv and the environment.
// The request's descriptors are the streams, from 0, and then the cgroup files to join.
struct spawn_request {
	uint64_t capabilities;
	uint64_t pass[2];
	uint64_t stack;
	uint32_t uid;
	uint32_t gid;
	uint32_t streams;
	uint32_t filter_length;
	uint32_t wants_listener;
	uint32_t argc;
	uint32_t envc;
};

enum action_kind { ACTION_END, ACTION_MOUNT, ACTION_ATTACH, ACTION_ENTER, ACTION_MASK, ACTION_READ_ONLY, ACTION_WRITE, ACTION_FOLDER, ACTION_PIVOT };

// Followed by four strings that end in NUL: source, target, file system type and data.
// Each ACTION_ATTACH takes the request's next descriptor.
struct mount_action {
	uint32_t kind;
	uint32_t flags;
};

#endif
