#ifndef HUTCH_ENTER_H
#define HUTCH_ENTER_H

// Each holds a command line, a word on each line: newuidmap's and newgidmap's.
#define UID_COMMAND_VARIABLE "_HUTCH_MAP_UIDS"
#define GID_COMMAND_VARIABLE "_HUTCH_MAP_GIDS"

enum { ENTERED, FAILED_FORK, FAILED_USER_NAMESPACE, FAILED_MAPPING, FAILED_MOUNT_NAMESPACE };

struct entry {
	int outcome;
	int error;
	char complaint[512]; // what the two commands printed
};

extern struct entry hutch_entry;

#endif
