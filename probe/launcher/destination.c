#define _GNU_SOURCE
#include "destination.h"

#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { LITTLE_ROOM = 16 << 20 };

bool is_null_device(int descriptor) {
  struct stat status;
  return fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

static bool has_little_room(int file, uint64_t size) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size + LITTLE_ROOM) return true;
  struct statvfs disk;
  // Some file systems, such as a tmpfs with no limit, give no size.
  if (fstatvfs(file, &disk) != 0 || disk.f_blocks == 0) return false;
  return (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize < LITTLE_ROOM;
}

bool destination_may_fail(int destination) {
  struct stat status;
  if (fstat(destination, &status) != 0 || (fcntl(destination, F_GETFL) & O_ACCMODE) == O_RDONLY) return true;
  if (S_ISREG(status.st_mode)) return has_little_room(destination, status.st_size);
  if (isatty(destination) || is_null_device(destination)) return false;
  bool has_no_reader = poll(&(struct pollfd){destination, 0, 0}, 1, 0) > 0;
  return has_no_reader || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void destination_copy_access(int destination, int writer) {
  struct stat status;
  if (fstat(destination, &status) != 0) return;
  // Only root can give it away, and only root's program can become another user.
  if (geteuid() == 0 && fchown(writer, status.st_uid, status.st_gid) == 0) fchmod(writer, status.st_mode & 0666);
}
