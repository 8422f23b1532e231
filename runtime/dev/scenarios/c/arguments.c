// Launches whose arguments are not those of the kernel's parameters.
#include "driver.h"

static const char SCALE[] = ".version 7.8\n.target sm_80\n.address_size 64\n"
    ".visible .entry scale(.param .u64 p, .param .u32 n, .param .f64 x) {"
    "  .reg .u64 a, g; .reg .u32 count; .reg .f64 value; .reg .pred is_empty;"
    "  ld.param.u64 a, [p]; ld.param.u32 count, [n]; ld.param.f64 value, [x]; cvta.to.global.u64 g, a;"
    "  setp.eq.u32 is_empty, count, 0; @is_empty ret; st.global.f64 [g], value; ret; }";

static long count = 1, none = 0, dangling = 8;
static double level = 0.5;

static int scale(void **list, void **extra) {
    Handle code, function;
    OK(cuModuleLoadData(&code, SCALE)), OK(cuModuleGetFunction(&function, code, "scale"));
    return cuLaunchKernelEx(&(Config){{1, 1, 1}, {1, 1, 1}, 0, stream}, function, list, extra);
}

static void one_is_missing(void) {
    int status = scale((void *[]){&a, &count, ordered ? &level : (void *)0x21}, NULL); //~ kernel_argument_mismatch
    must(status != !ordered, "the launch's status");
}

static void the_buffer_is_short(void) {
    struct { char *cells; int count; double level; } all = {a, 1, 0.5};
    size_t size = ordered ? sizeof all : 16;
    scale(NULL, (void *[]){(void *)1, &all, (void *)2, &size, NULL}); //~ kernel_argument_mismatch
}

static void a_buffer_stands_for_a_number(void) {
    fill(a, other);
    CURE(cuStreamSynchronize(other));
    scale((void *[]){&a, &count, ordered ? (void *)&level : &b}, NULL); //~ kernel_argument_mismatch
}

static void an_empty_slice_has_no_memory(void) { OK(scale((void *[]){&dangling, &none, &level}, NULL)); }

// The kernel faults, so nothing can follow.
static void a_number_stands_for_a_buffer(void) {
    scale(ordered ? (void *[]){&a, &count, &level} : (void *[]){&count, &count, &level}, NULL); //~ kernel_argument_mismatch
    cuCtxSynchronize(), exit(0);
}

static const Scenario ALL[] = {
    SCENARIO(one_is_missing),
    SCENARIO(the_buffer_is_short),
    SCENARIO(a_buffer_stands_for_a_number),
    SCENARIO(an_empty_slice_has_no_memory),
    SCENARIO(a_number_stands_for_a_buffer),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
