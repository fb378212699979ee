#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct node { int value; struct node *next; };

pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t both;

int second(struct node *p) {
    int bonus = 7;
    return p->next->value + bonus; // mark: nil
}

int descend(int depth) {
    return descend(depth + 1) + 1;
}

void *backwards(void *unused) {
    pthread_mutex_lock(&journal);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&accounts);
    return unused;
}

int search(int low, int high) {
    long tries = 0;
    while (low < high) {
        low = (low + high) / 2;
        tries++;
    }
    return low;
}

int main(int argc, char **argv) {
    struct node only = {5, NULL};
    const char *fault = argv[argc - 1];
    pthread_t other;
    int ends[2];
    if (!strcmp(fault, "nil")) second(&only);
    if (!strcmp(fault, "assert")) assert(only.value == 6);
    if (!strcmp(fault, "overflow")) descend(0);
    if (!strcmp(fault, "input")) getchar();
    if (!strcmp(fault, "spin")) {
        puts("ready");
        fflush(stdout);
        search(3, 4);
    }
    if (!strcmp(fault, "pipe") && !pipe(ends)) {
        read(ends[0], &only, 1);
    }
    if (!strcmp(fault, "self")) {
        pthread_mutex_lock(&accounts);
        pthread_mutex_lock(&accounts);
    }
    if (!strcmp(fault, "deadlock")) {
        pthread_barrier_init(&both, NULL, 2);
        pthread_create(&other, NULL, backwards, NULL);
        pthread_mutex_lock(&accounts);
        pthread_barrier_wait(&both);
        pthread_mutex_lock(&journal);
    }
    return 0;
}
