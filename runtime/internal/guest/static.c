// The guest is this same binary inside an image that has none of the host's libraries, so the link is static.
#include <nss.h>

// A static glibc crashes when it loads a name service module. Builds with the osusergo and netgo tags never ask it to;
// this keeps other builds to the services that are linked in.
__attribute__((constructor)) static void use_builtin_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("services", "files");
	__nss_configure_lookup("hosts", "files dns");
}
