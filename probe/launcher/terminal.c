#define _GNU_SOURCE
#include "terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

int terminal_open(Terminal *terminal, int real) {
  terminal->real = real;
  if (tcgetattr(real, &terminal->modes) != 0) return -1;
  terminal->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  const char *name = terminal->master >= 0 && unlockpt(terminal->master) == 0 ? ptsname(terminal->master) : NULL;
  int slave = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
  if (slave < 0 || tcsetattr(slave, TCSANOW, &terminal->modes) != 0) return -1;
  tcgetattr(terminal->master, &terminal->modes);
  terminal_resize(terminal);
  return slave;
}

void terminal_mirror_modes(Terminal *terminal) {
  struct termios now = terminal->modes;
  if (tcgetattr(terminal->master, &now) != 0 || memcmp(&now, &terminal->modes, sizeof now) == 0) return;
  terminal->modes = now;
  if (tcgetpgrp(terminal->real) == getpgrp()) tcsetattr(terminal->real, TCSANOW, &now);
}

size_t terminal_untranslate(const Terminal *terminal, char *bytes, size_t count) {
  if ((terminal->modes.c_oflag & (OPOST | ONLCR)) != (OPOST | ONLCR)) return count;
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (bytes[i] != '\r' || i + 1 == count || bytes[i + 1] != '\n') bytes[kept++] = bytes[i];
  }
  return kept;
}

bool terminal_resize(const Terminal *terminal) {
  struct winsize real, ours;
  if (ioctl(terminal->real, TIOCGWINSZ, &real) != 0 || ioctl(terminal->master, TIOCGWINSZ, &ours) != 0) return false;
  return memcmp(&real, &ours, sizeof real) != 0 && ioctl(terminal->master, TIOCSWINSZ, &real) == 0;
}
