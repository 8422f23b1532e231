// UCX writes a jump over the functions that it looks up. The library here has its name, and says which it is given.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIBRARY
const char *home_of(const char *name, int by_handle) {
    Dl_info object;
    return dladdr(dlsym(by_handle ? dlopen("libcuda.so.1", RTLD_LAZY) : RTLD_DEFAULT, name), &object) ? object.dli_fname : "";
}
#else
const char *home_of(const char *, int);

int main(void) {
    printf("%s\n%s\n", home_of("cuMemAlloc_v2", 0), home_of("cuMemAlloc_v2", 1));
}
#endif
