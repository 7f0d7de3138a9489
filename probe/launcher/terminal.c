#define _GNU_SOURCE
#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

int terminal_open(Terminal *terminal, int real) {
  terminal->real = real;
  if (tcgetattr(real, &terminal->modes) != 0) return -1;
  terminal->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (terminal->master < 0 || unlockpt(terminal->master) != 0) return -1;
  if (ptsname_r(terminal->master, terminal->name, sizeof terminal->name) != 0) return -1;
  terminal->keyboard = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  int slave = open(terminal->name, O_RDWR | O_NOCTTY | O_CLOEXEC);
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

// Linux lets one process at a time read a terminal, so even a read of nothing is refused while another waits.
static bool has_waiting_reader(const Terminal *terminal) {
  int slave = open(terminal->name, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (slave < 0) return false;
  char nothing;
  bool refused = read(slave, &nothing, 0) < 0 && errno == EAGAIN;
  close(slave);
  return refused;
}

int terminal_serve_reader(const Terminal *terminal) {
  // With echo on, both terminals would show each key.
  if (terminal->modes.c_lflag & ECHO || tcgetpgrp(terminal->real) != getpgrp()) return -1;
  if (!has_waiting_reader(terminal)) return -1;
  char keys[64];
  ssize_t count = read(terminal->keyboard, keys, sizeof keys);
  if (count > 0) return write(terminal->master, keys, count) > 0 ? terminal->keyboard : -1;
  return count < 0 && errno == EAGAIN ? terminal->keyboard : -1;
}

bool terminal_resize(const Terminal *terminal) {
  struct winsize real, ours;
  if (ioctl(terminal->real, TIOCGWINSZ, &real) != 0 || ioctl(terminal->master, TIOCGWINSZ, &ours) != 0) return false;
  return memcmp(&real, &ours, sizeof real) != 0 && ioctl(terminal->master, TIOCSWINSZ, &real) == 0;
}
