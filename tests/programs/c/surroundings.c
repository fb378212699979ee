// Prints what a process inherits, and what becomes of the signals that it sends itself.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

extern char **environ;
static volatile int handled;
static void count(int number) { handled += 1; }
static void leave(void) { printf("handled %d\n", handled); }

int main(void) {
    sigset_t blocked;
    struct sigaction action;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (char **each = environ; *each; each++) printf("env %s\n", *each);
    for (int n = 1; n < 32; n++) {
        if (sigaction(n, NULL, &action) == 0 && action.sa_handler == SIG_IGN) printf("ignored %d\n", n);
        if (sigismember(&blocked, n)) printf("blocked %d\n", n);
    }
    for (int n = 3; n < 64; n++)
        if (fcntl(n, F_GETFD) != -1) printf("open %d\n", n);
    atexit(leave);
    int sent[] = {SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGCHLD, SIGHUP, SIGTERM, SIGINT,
                  SIGQUIT, SIGWINCH, SIGPROF, SIGXCPU, SIGXFSZ, SIGCONT, SIGTSTP, SIGRTMIN, SIGRTMIN + 5};
    for (size_t i = 0; i < sizeof sent / sizeof *sent; i++) {
        signal(sent[i], count);
        raise(sent[i]);
    }
    return 3;
}
