package builtin

// The lists name the calls of amd64 and arm64 together; a name that an architecture lacks is skipped there.

// Timing lists the calls that a program makes or not by chance: on a contended lock, a signal, a slow clock source or
// a heap that grew. One run cannot show that they are not needed, so every learned profile has them.
const Timing = `
	brk madvise mmap mprotect mremap munmap
	futex sched_yield nanosleep clock_nanosleep restart_syscall
	clock_gettime gettimeofday time getcpu
	getpid gettid tgkill rt_sigprocmask rt_sigreturn sigaltstack
	exit exit_group`

// computing is memory, threads, signals, clocks and what a process may ask about itself.
const computing = `
	membarrier mincore msync mseal map_shadow_stack
	arch_prctl prctl rseq set_robust_list set_tid_address
	sched_getaffinity sched_setaffinity sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min
	kill tkill pause rt_sigaction rt_sigpending rt_sigsuspend rt_sigtimedwait wait4
	alarm clock_getres getitimer setitimer times timer_create timer_delete timer_getoverrun timer_gettime timer_settime
	timerfd_create timerfd_gettime timerfd_settime
	capget getegid geteuid getgid getgroups getresgid getresuid getuid getpgid getpgrp getppid getsid getpriority
	getrandom getrlimit setrlimit prlimit64 getrusage sysinfo uname`

// files is files, folders, pipes, and waiting for any of them.
const files = `
	open openat openat2 creat close close_range dup dup2 dup3 fcntl flock lseek pipe pipe2
	read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 copy_file_range sendfile
	fadvise64 fallocate fdatasync fsync ftruncate truncate
	access faccessat faccessat2 fstat lstat newfstatat stat statx fstatfs statfs readlink readlinkat
	chdir fchdir getcwd getdents getdents64 mkdir mkdirat rmdir
	link linkat symlink symlinkat rename renameat renameat2 unlink unlinkat
	chmod fchmod fchmodat fchmodat2 chown fchown fchownat lchown umask futimesat utime utimensat utimes
	getxattr fgetxattr lgetxattr listxattr flistxattr llistxattr
	poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2`

// connected is the use of a socket. Event loops wake themselves through a pair, and glibc tries nscd's for user names.
const connected = `connect getpeername getsockname getsockopt setsockopt recvfrom recvmsg sendmsg sendto shutdown`

// processes is starting and managing other programs, and giving up privilege.
const processes = `
	execve execveat fork vfork waitid pidfd_open pidfd_send_signal setpgid setsid
	rt_sigqueueinfo rt_tgsigqueueinfo signalfd signalfd4
	setpriority ioprio_get ioprio_set sched_getattr sched_setattr sched_setparam sched_setscheduler sched_rr_get_interval
	capset setfsgid setfsuid setgid setgroups setregid setresgid setresuid setreuid setuid
	seccomp landlock_add_rule landlock_create_ruleset landlock_restrict_self`

// sharing is how processes serve and talk to each other.
const sharing = `
	accept accept4 bind listen recvmmsg sendmmsg
	memfd_create mlock mlock2 mlockall munlock munlockall
	msgctl msgget msgrcv msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget
	mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink`

// fileTools is what archivers, watchers and databases do with files, and few other programs.
const fileTools = `
	mknod mknodat readahead splice tee sync syncfs sync_file_range
	setxattr fsetxattr lsetxattr removexattr fremovexattr lremovexattr
	inotify_add_watch inotify_init inotify_init1 inotify_rm_watch`

// optional lists the calls that libraries try, and do without if the kernel lacks them. No filter can check the flags
// of clone3 or the operations of io_uring, which are in memory.
const optional = `
	clone3 io_uring_setup io_uring_enter io_uring_register io_setup
	get_mempolicy set_mempolicy set_mempolicy_home_node mbind pkey_alloc pkey_free pkey_mprotect
	futex_wait futex_waitv futex_wake futex_requeue rseq_slice_yield
	name_to_handle_at statmount listmount cachestat file_getattr file_setattr
	getxattrat listxattrat removexattrat setxattrat lsm_get_self_attr lsm_list_modules`
