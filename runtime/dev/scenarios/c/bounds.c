// Correct calls that meet a bound of the simulator, each beside one that does not.
#include "driver.h"

int cublasCreate_v2(), cublasSscal_v2(), ncclCommInitAll(), ncclGroupStart(void), ncclGroupEnd(void);
int ncclSend(), ncclRecv(), ncclAllReduce();

static const char ADD[] = ".version 7.8\n.target sm_80\n.address_size 64\n"
    KERNEL("add", ".reg .u32 v; cvta.to.global.u64 a, a; ld.global.u32 v, [a]; add.u32 v, v, 1; st.global.u32 [a], v;")
    KERNEL("count", "");

static void a_kernel_takes_a_number(void) {
    OK(cuModuleLoadData(&module, ADD)), fill(a, stream);
    for (int step = 0; step < 3; step++) launch(kernel("add"), a, stream, (Attribute){0});
    for (int step = 0; step < 3; step++) launch(kernel("count"), NULL, stream, (Attribute){0});
}

static void pinned_memory_is_computed_with(void) {
    Handle blas;
    OK(cuModuleLoadData(&module, ADD)), OK(cublasCreate_v2(&blas)), fill(a, NULL);
    launch(kernel("add"), pinned(), stream, (Attribute){0});
    OK(cublasSscal_v2(blas, 4, &(float){2}, a, 1)), OK(cublasSscal_v2(blas, 4, &(float){2}, pinned(), 1));
}

static void nccl_sends(void) {
    Handle comm;
    OK(ncclCommInitAll(&comm, 1, NULL)), fill(a, stream);
    OK(ncclAllReduce(a, b, 4L, 2, 0, comm, stream));
    OK(ncclGroupStart()), OK(ncclSend(a, 4L, 2, 0, comm, stream)), OK(ncclRecv(b, 4L, 2, 0, comm, stream)), OK(ncclGroupEnd());
}

static const Scenario ALL[] = {
    SCENARIO(a_kernel_takes_a_number),
    SCENARIO(pinned_memory_is_computed_with),
    SCENARIO(nccl_sends),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
