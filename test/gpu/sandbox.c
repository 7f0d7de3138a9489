// Stands for a kernel driver, or a sandbox before it, that refuses the requests which only the probe makes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>

int ioctl(int descriptor, unsigned long request, uint32_t *argument) {
  uint32_t command = (request & 0xffff) == 0x462a ? argument[2] : 0;
  if (command == 0x83de0315 || command == 0x83de0328) return errno = EINVAL, -1;
  return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, "ioctl"))(descriptor, request, argument);
}
