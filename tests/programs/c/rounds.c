// Adds a byte to FOLDER/PID on each round, so that its progress can be seen from outside.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

long spare[16];

int fee(int n) {
    int rate = n % 3; // mark: rate
    return n * rate; // mark: fee
}

int open_pulse(const char *folder) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, getpid());
    return open(path, O_WRONLY | O_CREAT, 0600);
}

int main(int argc, char **argv) {
    int pulse = open_pulse(argv[1]);
    int total = 0;
    int items[3] = {1, 2, 3};
    for (int n = 0; n < 400; n++) {
        write(pulse, ".", 1);
        int f = fee(n); // mark: call
        total += f + items[0]; // mark: add
        usleep(5000);
    }
    printf("total %d\n", total); // mark: print
    return 0;
}
