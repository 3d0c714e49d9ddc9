/* Starts Go at the first call, and keeps it from disturbing the program that hosts it.
 *
 * Left alone, Go starts while the library is being loaded. If it then lacks address space it ends the
 * process, with no call to fail. And its threads would be running before main() could block a signal, so they
 * would take the signals that the program means to wait for. So the linker sends Go's request for its first
 * thread here
 * (--wrap, in dispatch.go), where it is kept until gt_start.
 */
#include <pthread.h>
#include <signal.h>

#include "_cgo_export.h"
#include "runtime.h"

static void *(*run_go)(void *);
static void *run_go_argument;

void __wrap_x_cgo_sys_thread_create(void *(*run)(void *), void *argument) {
    run_go = run;
    run_go_argument = argument;
}

/* The thread takes none of the program's signals. Go gives every later thread the mask of its first. */
static bool start_thread(void *(*run)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

bool gt_start(void) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    static bool has_collector, has_go;
    if (__atomic_load_n(&has_go, __ATOMIC_ACQUIRE)) return true;
    pthread_mutex_lock(&starting);
    has_collector = has_collector || start_thread(gt_run_collector, NULL);
    bool started =
        has_go || (has_collector && gt_has_address_space() && start_thread(run_go, run_go_argument));
    __atomic_store_n(&has_go, started, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&starting);
    return started;
}

static pthread_key_t admitted; /* not NULL on a thread that has entered Go */
static int callers;            /* how many such threads are alive */

static void forget_caller(void *count) { __atomic_sub_fetch((int *)count, 1, __ATOMIC_RELAXED); }

__attribute__((constructor)) static void create_key(void) { pthread_key_create(&admitted, forget_caller); }

/* Go adopts a thread at its first entry, and unblocks SIGCHLD, SIGURG and several more on it for good. */
void gt_admit_thread(void) {
    if (pthread_getspecific(admitted)) return;
    pthread_setspecific(admitted, &callers);
    sigset_t before;
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    gotensorMakeRoomFor(__atomic_add_fetch(&callers, 1, __ATOMIC_RELAXED));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
