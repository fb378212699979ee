#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int half(int whole) {
    return whole / 2; // mark: both
}

int main(void) {
    int status = 0;
    if (fork() == 0) {
        int share = half(42);
        printf("child %d\n", share); // mark: child
        return 0;
    }
    wait(&status);
    printf("status %d, half %d\n", status, half(8));
    return 0;
}
