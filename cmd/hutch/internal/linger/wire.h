// What a caller, in C, and a worker, in Go, agree on. Both are the same binary, so none of it has a version.
#ifndef HUTCH_LINGER_WIRE_H
#define HUTCH_LINGER_WIRE_H

#include <stdint.h>

#define LINGER_VARIABLE "HUTCH_LINGER"
// Carries struct attempt over an ordinary user's second start, which must not make another.
#define ATTEMPT_VARIABLE "_HUTCH_LINGER_ATTEMPT"
// Go's runtime reads these only as it starts, so a worker is started with its callers'.
#define RUNTIME_VARIABLES "GODEBUG GOGC GOMAXPROCS GOMEMLIMIT GORACE GOTRACEBACK"

// A worker's sockets are in $HUTCH_HOME/POOL_FOLDER/KEY-SLOT. Whoever has the lock on that folder has the worker.
#define POOL_FOLDER "pool"
#define CALL_SOCKET "call"

// How many descriptors a caller may have.
enum { MOST_FDS = 64 };

// A request comes with the descriptors. The working directory, the arguments and the variables follow it, each with
// its NUL. After those, each byte is a signal that the caller got.
struct request {
	uint64_t folder_device, folder_inode;
	uint64_t argc, size, fd_count;
	int32_t fds[MOST_FDS]; // their numbers in the caller, in rising order
};

// A worker says READY with its pid, TAKEN before anything of the job happens, and EXIT with the exit code. If it hangs
// up after READY alone, the caller runs the job itself.
enum { REPLY_READY = 1, REPLY_TAKEN, REPLY_EXIT, REPLY_DECLINED };

struct reply {
	int32_t kind, value;
};

// What became of a call that no worker ran to its end.
struct attempt {
	uint64_t key;
	int slots; // how many of the first it may leave a worker in
	int lost;  // a worker took it, and died
};

extern struct attempt hutch_attempt;

// Hashes all that a worker inherits and cannot take over from a later caller. Returns 0 if that cannot be known.
uint64_t hutch_pool_key(const char *home, const char *folder);

#endif
