// What a program must not notice of the shim. It runs on `stub.c`.
#include <assert.h>

#include "driver.h"

int cuGetProcAddress_v2(const char *, void *, int, unsigned long, int *), last_option_count(void);
int nvrtcCreateProgram(Handle *, const char *, const char *, int, void *, void *), nvrtcCompileProgram(Handle, int, void *);

static void only_the_programs_own_sources_get_line_information(void) {
    Handle program;
    OK(nvrtcCreateProgram(&program, "plain", "a.cu", 0, NULL, NULL)), OK(nvrtcCompileProgram(program, 0, NULL));
    assert(last_option_count() == 1);
    OK(nvrtcCreateProgram(&program, "picky", "a.cu", 0, NULL, NULL)), OK(nvrtcCompileProgram(program, 0, NULL));
    OK(nvrtcCompileProgram("made by a library in another way", 0, NULL));
    assert(last_option_count() == 0);
}

static void an_unknown_variant_is_reported_only_if_it_is_called(void) {
    int (*used)(long, long, long, long, long, long, long, long);
    OK(cuGetProcAddress_v2("cuMemFreeAsync", &used, 99000, 0, NULL));
    if (!ordered) assert(used(1, 0, 0, 0, 0, 0, 0, 20) == 21);
}

static const Scenario ALL[] = {
    SCENARIO(only_the_programs_own_sources_get_line_information),
    SCENARIO(an_unknown_variant_is_reported_only_if_it_is_called),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
