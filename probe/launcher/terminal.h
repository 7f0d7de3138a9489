// A pseudo-terminal that imitates the real one, for the program's output alone. The keyboard, Ctrl-C and job control
// stay with the real one, which is still the program's stdin and controlling terminal.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <termios.h>

typedef struct {
  int real, master, keyboard;
  char name[64];
  struct termios modes;  // ours, when last looked at
} Terminal;

// Returns the program's end, or -1.
int terminal_open(Terminal *terminal, int real);
// curses sets the keyboard's modes through stdout, so changes to ours are made to the real one too.
void terminal_mirror_modes(Terminal *terminal);
// Turns "\r\n" back into "\n", in place, where the real one will translate it again. Returns the new count.
size_t terminal_untranslate(const Terminal *terminal, char *bytes, size_t count);
// Pagers read their keys from stderr, which is ours. While one waits there, this passes it what has been typed, and
// returns the descriptor to poll for more. Otherwise it returns -1, and takes no key.
int terminal_serve_reader(const Terminal *terminal);
// Returns whether the size changed.
bool terminal_resize(const Terminal *terminal);
