// Starts the watched program and stays between it and the recorder, doing what Node.js cannot: it gives the program a
// terminal, the caller's signal dispositions and limits, and an output that outlives the recorder.
//
// FAULTSCENE_CONTROL names a socket. The recorder sends a request, and then one byte for each signal to forward. We
// answer in lines: "errno N"; or "started", "unrelayed" if an output is left to the program, any "lost ERRNO FD",
// "exit N" or "signal N", and "closed" once nothing holds the program's output. When the recorder has hung up too, we
// remove its work folder, in case it was killed.
//
// Our name says nothing of faultscene and our arguments are the program's, so that a signal sent by name (pkill) or to
// a group reaches us just when it reaches the program. That is how we know not to send it again.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "destination.h"
#include "relay.h"
#include "request.h"
#include "tail.h"

enum {
  SAME_SIGNAL_MS = 10000,  // a busy recorder passes a signal on late
  NEXT_IN_JOB_MS = 20,     // Slurm and systemd signal a job's processes one by one
  LAST_OUTPUT_MS = 1000,
  FOLDERS_OPEN = 16,
};

static int control, signals;
static pid_t program;
static int program_status;
static bool program_ended, recorder_gone;
static struct {
  int count;
  int64_t at;
} received[NSIG];

static int64_t milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void become_program(const Request *request, int exec_error) {
  bool was_closed[3];
  for (int i = 0; i < 3; i++) was_closed[i] = request->closed_descriptors >> i & 1 && is_null_device(i);
  relay_attach();
  for (int i = 0; i < 3; i++) {
    if (was_closed[i]) close(i);
  }
  for (int number = 1; number <= 64; number++) {
    signal(number, request->ignored_signals >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  struct rlimit files;
  if (request->open_file_limit > 0 && getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = request->open_file_limit;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  environ = request->variables;
  execvp(request->arguments[0], request->arguments);
  int error = errno;
  _exit(write(exec_error, &error, sizeof error) < 0 ? 126 : 127);
}

// Returns 0, or why the program could not start.
static int start_program(const Request *request) {
  int exec_error[2], error = 0;
  if (pipe2(exec_error, O_CLOEXEC) != 0 || (program = fork()) < 0) return errno;
  if (program == 0) become_program(request, exec_error[1]);
  // The program was not there to get these, so they must be forwarded.
  for (struct signalfd_siginfo early; read(signals, &early, sizeof early) > 0;) continue;
  close(exec_error[1]);
  return read(exec_error[0], &error, sizeof error) > 0 ? error : 0;
}

// What the program inherited must close when it closes it. Our own descriptors are the close-on-exec ones.
static void close_inherited(void) {
  for (int descriptor = 3; descriptor < control; descriptor++) {
    if (fcntl(descriptor, F_GETFD) == 0) close(descriptor);
  }
  close(0);
}

static int recently_received(int number) {
  return milliseconds() - received[number].at < SAME_SIGNAL_MS ? received[number].count : 0;
}

static void take_signals(void) {
  struct signalfd_siginfo info;
  while (read(signals, &info, sizeof info) > 0) {
    int number = info.ssi_signo;
    received[number].count = recently_received(number) + 1;
    received[number].at = milliseconds();
    // The program may have asked for the new size before we had set it.
    if (number == SIGWINCH && relay_resize()) kill(0, SIGWINCH);
  }
  if (!program_ended) program_ended = waitpid(program, &program_status, WNOHANG) == program;
}

static void forward(int number) {
  if (!recently_received(number)) poll(&(struct pollfd){signals, POLLIN, 0}, 1, NEXT_IN_JOB_MS);
  take_signals();
  bool sent_to_group = recently_received(number) > 0;
  if (sent_to_group) received[number].count--;
  if (!program_ended && !(sent_to_group && getpgid(program) == getpgrp())) kill(program, number);
}

// Returns the next signal from the recorder, or 0.
static int read_signal(void) {
  unsigned char number;
  ssize_t count = read(control, &number, 1);
  if (count == 0 || (count < 0 && errno != EAGAIN)) recorder_gone = true;
  return count == 1 && number < NSIG ? number : 0;
}

static void wait_for_program(void) {
  take_signals();  // its SIGCHLD may have gone with the early signals
  while (!program_ended) {
    struct pollfd watched[] = {{signals, POLLIN, 0}, {recorder_gone ? -1 : control, POLLIN, 0}};
    poll(watched, 2, -1);
    int number = watched[1].revents ? read_signal() : 0;
    if (number) forward(number);
    else take_signals();
  }
}

// A reader that has stopped reading would hold us for ever, so a signal cuts the wait short.
static void wait_for_output(void) {
  struct pollfd watched[] = {{relay_drain(), POLLIN, 0}, {recorder_gone ? -1 : control, POLLIN, 0}};
  if (watched[0].fd < 0) return;
  poll(watched, 2, -1);
  poll(watched, 1, LAST_OUTPUT_MS);
}

static void report_loss(int destination, int error) { dprintf(control, "lost %d %d\n", error, destination); }

static void report_end(const Request *request, pid_t recorder) {
  bool signalled = WIFSIGNALED(program_status);
  // The recorder will die of the same signal, and its core must not replace the program's. A limit of 1 stops piped
  // cores too.
  if (signalled && request->recorder_mimics && getppid() == recorder) {
    prlimit(recorder, RLIMIT_CORE, &(struct rlimit){1, 1}, NULL);
  }
  if (signalled) dprintf(control, "signal %d\n", WTERMSIG(program_status));
  else dprintf(control, "exit %d\n", WEXITSTATUS(program_status));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  remove(path);
  return 0;
}

int main(void) {
  const char *named = getenv("FAULTSCENE_CONTROL");
  if (!named) return fputs("this program is started by `faultscene run`\n", stderr), 2;
  control = atoi(named);
  fcntl(control, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_NAME, "relay");
  pid_t recorder = getppid();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
  Request request;
  if (signals < 0 || !request_read(control, &request)) return 2;

  tail_open(request.tail_path, request.tail_bytes);
  bool unrelayed = relay_open();
  int error = start_program(&request);
  if (error) return dprintf(control, "errno %d\n", error), 0;
  dprintf(control, "started\n%s", unrelayed ? "unrelayed\n" : "");
  close_inherited();
  relay_start(report_loss);

  wait_for_program();
  wait_for_output();
  report_end(&request, recorder);
  relay_join();
  dprintf(control, "closed\n");
  while (!recorder_gone) read_signal();
  nftw(request.work_folder, remove_entry, FOLDERS_OPEN, FTW_DEPTH | FTW_PHYS);
  return 0;
}
