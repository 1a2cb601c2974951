// Prints what a program expects of its system, and what a bare image lacks.
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
  struct passwd *me = getpwuid(getuid());
  struct addrinfo *found;
  if (!me || getaddrinfo("localhost", NULL, NULL, &found) || !fopen("/tmp/scratch", "w") || !fopen("made", "w")) return 1;
  printf("%s %s %s %s\n", me->pw_name, me->pw_dir, getenv("HOME"), getenv("FLAVOUR"));
}
