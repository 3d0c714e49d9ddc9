/* A program with habits of its own, which linking with gotensor must not break. */
#include <gotensor.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

/* In a program, this replaces any function of that name that a library exports and calls. */
int process(void) { abort(); }

static void *wait_for_signal(void *signals) {
    int taken;
    CHECK(sigwait(signals, &taken) == 0 && taken == SIGTERM);
    return NULL;
}

/* A signal that is sent to the process goes to any thread that has not blocked it, and this one is fatal. */
static void take_sigterm(sigset_t *blocked) {
    pthread_t waiter;
    CHECK(kill(getpid(), SIGTERM) == 0);
    CHECK(pthread_create(&waiter, NULL, wait_for_signal, blocked) == 0);
    CHECK(pthread_join(waiter, NULL) == 0);
}

int main(void) {
    sigset_t blocked, now;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGCHLD);
    CHECK(pthread_sigmask(SIG_BLOCK, &blocked, NULL) == 0);
    take_sigterm(&blocked);

    gt_tensor t;
    OK(gt_tensor_zeros(&t, 1, &(int64_t){1 << 20}, GT_FLOAT32, GT_CPU, NULL));
    OK(gt_sigmoid(NULL, t, &(gt_options){.out = t}));
    OK(gt_tensor_delete(t));
    take_sigterm(&blocked);
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGCHLD));
    puts("passed");
    return EXIT_SUCCESS;
}
