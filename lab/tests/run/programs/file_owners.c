/*
 * Preloaded by test_run_ssh.py where it cannot have a second user id, to report the owners that the kernel would.
 * A file's time of modification says whose it is: 1 second after the epoch is root's, and 2 is a stranger's.
 * In any user namespace but HOST_USER_NAMESPACE, both are nobody's.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROOT = 0, STRANGER = 2000, NOBODY = 65534 };

static uid_t owner(long modified, uid_t real) {
  if (modified != 1 && modified != 2) return real;
  char here[64] = "";
  const char *host = getenv("HOST_USER_NAMESPACE");
  if (readlink("/proc/self/ns/user", here, sizeof here - 1) < 0 || !host || strcmp(here, host)) return NOBODY;
  return modified == 1 ? ROOT : STRANGER;
}

/* What conda-forge's ssh calls. */
int __fxstat(int version, int fd, struct stat *facts) {
  (void)version;
  if (syscall(SYS_fstat, fd, facts) < 0) return -1;
  facts->st_uid = owner(facts->st_mtime, facts->st_uid);
  return 0;
}

/* What Java calls. */
int statx(int folder, const char *path, int flags, unsigned mask, struct statx *facts) {
  if (syscall(SYS_statx, folder, path, flags, mask, facts) < 0) return -1;
  facts->stx_uid = owner(facts->stx_mtime.tv_sec, facts->stx_uid);
  return 0;
}
