// The one program of the stored image, for amd64 and with no libc, so that it is small:
//   edit write PATH TEXT | delete PATH | print PATH
#include <fcntl.h>
#include <sys/syscall.h>

static long call(long number, long a, long b, long c) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
}

__attribute__((used)) static void edit(long *stack) {
  char verb = *(char *)stack[2], buffer[256];
  long path = stack[3], text = stack[4], size = 0, outcome;
  if (verb == 'w') {
    while (((volatile char *)text)[size]) size++;
    outcome = call(SYS_write, call(SYS_open, path, O_WRONLY | O_CREAT | O_TRUNC, 0644), text, size);
  } else if (verb == 'd') {
    outcome = call(SYS_unlink, path, 0, 0);
  } else {
    outcome = call(SYS_read, call(SYS_open, path, O_RDONLY, 0), (long)buffer, sizeof buffer);
    if (outcome > 0) call(SYS_write, 1, (long)buffer, outcome);
  }
  call(SYS_exit, outcome < 0, 0, 0);
}

__asm__(".globl _start\n_start: mov %rsp, %rdi\ncall edit");
