// Starts the watched program and stays between it and the recorder, doing what Node.js cannot: it gives the program a
// terminal, the caller's signal dispositions and limits, and an output that outlives the recorder.
//
// The recorder sends one byte for each signal to forward. We answer with one line: "exit N", "signal N" or "errno N".
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "relay.h"

enum { CONTROL = 1, WORK_FOLDER, TAIL_PATH, TAIL_BYTES, IGNORED_SIGNALS, OPEN_FILE_LIMIT, RECORDER_MIMICS, COMMAND };
enum { SAME_SIGNAL_MS = 1000 };

static int control, signals;
static pid_t program;
static int program_status;
static bool program_ended, recorder_gone;
static int64_t received_at[NSIG];

static int64_t milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void become_program(char **argv, int exec_error) {
  relay_attach();
  uint64_t ignored = strtoull(argv[IGNORED_SIGNALS], NULL, 16);
  for (int number = 1; number <= 64; number++) signal(number, ignored >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  struct rlimit files;
  if (atol(argv[OPEN_FILE_LIMIT]) > 0 && getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = atol(argv[OPEN_FILE_LIMIT]);
    setrlimit(RLIMIT_NOFILE, &files);
  }
  execvp(argv[COMMAND], argv + COMMAND);
  int error = errno;
  _exit(write(exec_error, &error, sizeof error) < 0 ? 126 : 127);
}

// Returns 0, or why the program could not start.
static int start_program(char **argv) {
  int exec_error[2], error = 0;
  if (pipe2(exec_error, O_CLOEXEC) != 0 || (program = fork()) < 0) return errno;
  if (program == 0) become_program(argv, exec_error[1]);
  close(exec_error[1]);
  return read(exec_error[0], &error, sizeof error) > 0 ? error : 0;
}

static void take_signals(void) {
  struct signalfd_siginfo info;
  while (read(signals, &info, sizeof info) > 0) {
    received_at[info.ssi_signo] = milliseconds();
    // The program may have asked for the new size before we had set it.
    if (info.ssi_signo == SIGWINCH && relay_resize()) kill(0, SIGWINCH);
  }
  int status;
  for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (child == program) program_status = status, program_ended = true;
  }
}

// A signal that reached us too was sent to the whole group (Ctrl-C, killpg), so the program has it already.
static void forward(int number) {
  take_signals();
  bool sent_to_group = received_at[number] && milliseconds() - received_at[number] < SAME_SIGNAL_MS;
  received_at[number] = 0;
  if (!program_ended && !(sent_to_group && getpgid(program) == getpgrp())) kill(program, number);
}

// Returns the next signal from the recorder, or 0.
static int read_request(void) {
  unsigned char number;
  ssize_t count = read(control, &number, 1);
  if (count == 0 || (count < 0 && errno != EAGAIN)) recorder_gone = true;
  return count == 1 && number < NSIG ? number : 0;
}

static void wait_for_program(void) {
  while (!program_ended) {
    struct pollfd watched[] = {{signals, POLLIN, 0}, {recorder_gone ? -1 : control, POLLIN, 0}};
    poll(watched, 2, -1);
    int number = watched[1].revents ? read_request() : 0;
    if (number) forward(number);
    else take_signals();
  }
}

// A reader that has stopped reading would hold us for ever, so a signal ends the wait.
static void wait_for_output(void) {
  struct pollfd watched[] = {{relay_drain(), POLLIN, 0}, {recorder_gone ? -1 : control, POLLIN, 0}};
  poll(watched, 2, -1);
}

int main(int argc, char **argv) {
  if (argc <= COMMAND) return fputs("this program is started by `faultscene run`\n", stderr), 2;
  control = atoi(argv[CONTROL]);
  fcntl(control, F_SETFD, FD_CLOEXEC);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
  pid_t recorder = getppid();
  if (recorder == 1) prctl(PR_SET_CHILD_SUBREAPER, 1);  // Node.js as PID 1 would never reap orphans

  relay_open(argv[TAIL_PATH], strtoull(argv[TAIL_BYTES], NULL, 10));
  int error = start_program(argv);
  if (error) return dprintf(control, "errno %d\n", error), 0;
  // What the program inherited must close when it closes it. Our own descriptors are the close-on-exec ones.
  for (int descriptor = 3; descriptor < control; descriptor++) {
    if (fcntl(descriptor, F_GETFD) == 0) close(descriptor);
  }
  relay_start();
  close(0);

  wait_for_program();
  wait_for_output();
  bool signalled = WIFSIGNALED(program_status);
  // The recorder will die of the same signal, and its core must not replace the program's. A limit of 1 stops piped cores too.
  if (signalled && atoi(argv[RECORDER_MIMICS]) && getppid() == recorder) prlimit(recorder, RLIMIT_CORE, &(struct rlimit){1, 1}, NULL);
  int told = dprintf(control, signalled ? "signal %d\n" : "exit %d\n", signalled ? WTERMSIG(program_status) : WEXITSTATUS(program_status));
  relay_join();
  if (told < 0 || recorder_gone) execlp("rm", "rm", "-rf", "--", argv[WORK_FOLDER], (char *)NULL);
  return 0;
}
