/* Dies for a core file. `crash` faults, `crash abort` aborts, and `crash big MB` first fills its heap. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct order {
    int id;
    int *total;
};

char banner[] = "made for a core";
char *heap;
static pthread_barrier_t started;

void *idle(void *unused) {
    pthread_barrier_wait(&started);
    for (;;) pause();
    return unused;
}

void settle(struct order *order, int amount) {
    *order->total = amount; // mark: fault
}

int main(int count, char **words) {
    pthread_t thread;
    struct order order = {7, (int *)0x10};
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&thread, NULL, idle, NULL);
    pthread_barrier_wait(&started);
    if (count > 2) {
        size_t size = (size_t)atoi(words[2]) << 20;
        heap = memset(malloc(size), 1, size);
    } else if (count > 1) {
        abort(); // mark: abort
    }
    settle(&order, 42); // mark: call
    return 0;
}
