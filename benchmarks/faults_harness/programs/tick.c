#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char line[4001];
    memset(line, 'x', 4000);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int count = 0;; count++) {
        if (access(argv[1], F_OK) == 0) {
            puts("through"); // mark: gate
        }
        if (strcmp(argv[2], "flood") == 0) {
            puts(line);
        } else {
            usleep(20000);
        }
    }
}
