/* Preloaded into a client, this makes Traffic Manager's rare race certain: after 100 ticks its
 * wake-ups are lost, and `tick` waits for ever. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>

/* std::condition_variable::notify_one, which a tick calls twice */
void _ZNSt18condition_variable10notify_oneEv(void *condition) {
    static atomic_long sent;
    void (*notify)(void *) = dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), __func__);
    if (++sent < 200)
        notify(condition);
}
