#ifndef HUTCH_GUEST_H
#define HUTCH_GUEST_H

#include "wire.h"

struct request {
	int kind;
	int details;
	int events;
	int *fds;
	int fd_count;
};

// Sends one event, with a descriptor unless fd is -1. pass may be NULL; see passRule in spawn.go.
int hutch_send_event(int socket, struct event event, int fd, const uint64_t *pass);
// Maps the request's details, or returns NULL.
char *hutch_map_details(const struct request *request, long *size);
// Returns the string at *cursor, and moves past it.
char *hutch_next_string(char **cursor);

// Turns a child of the guest into the confined first process of a phase.
_Noreturn void hutch_become_phase(const struct request *request);
// Carries out the request's mount actions, and returns the event that answers it.
struct event hutch_mount_all(const struct request *request);
int hutch_raise_loopback(void);

#endif
