// What the shim asks MPI and the libraries. Every communicator has two ranks, which are each other's neighbours.
static void *stream;
static int pointer_mode;

int MPI_Init() { return 0; }
int MPI_Start() { return 0; }
int MPI_Mprobe() { return 0; }
int MPI_Wait() { return 0; }
int PMPI_Get_version(int *major, int *minor) { return *major = 5, *minor = 0; }
int PMPI_Abi_get_version(int *major, int *minor) { return *major = 1, *minor = 0; }
int PMPI_Comm_group(long comm, long *group) { return *group = comm, 0; }
int PMPI_Group_rank(long group, int *rank) { return *rank = 0; }
int PMPI_Group_size(long group, int *size) { return *size = 1, 0; }
int PMPI_Comm_rank(long comm, int *rank) { return *rank = comm & 1, 0; }
int PMPI_Comm_size(long comm, int *size) { return *size = 2, 0; }
int PMPI_Comm_test_inter(long comm, int *flag) { return *flag = 0; }
int PMPI_Topo_test(long comm, int *distributed_graph) { return *distributed_graph = 213, 0; }
int PMPI_Dist_graph_neighbors_count(long comm, int *sources, int *targets) { return *sources = *targets = 2, 0; }
int PMPI_Type_size_x(long type, long *size) { return *size = type, 0; }
int PMPI_Type_get_extent_x(long type, long *lower, long *extent) { return *extent = type, *lower = 0; }
int PMPI_Type_get_true_extent_x(long type, long *lower, long *extent) { return *extent = type, *lower = 0; }
int PMPI_Type_get_envelope(long type, int *a, int *b, int *c, int *named) { return *named = 101, *a = *b = *c = 0; }

int ncclCommUserRank(long comm, int *rank) { return *rank = comm & 1, 0; }
int ncclCommCount(long comm, int *size) { return *size = 2, 0; }
int ncclCommCuDevice(long comm, int *device) { return *device = 0; }

int cublasCreate_v2() { return 0; }
int cublasSetStream_v2(void *handle, void *given) { return stream = given, 0; }
int cublasGetStream_v2(void *handle, void **answer) { return *answer = stream, 0; }
int cublasSetPointerMode_v2(void *handle, int mode) { return pointer_mode = mode, 0; }
int cublasGetPointerMode_v2(void *handle, int *mode) { return *mode = pointer_mode, 0; }
int cusolverDnCreate() { return 0; }
int cusolverDnSetStream(void *handle, void *given) { return stream = given, 0; }
int cusolverDnGetStream(void *handle, void **answer) { return *answer = stream, 0; }
int curandCreateGenerator(void **generator) { return *generator = &stream, 0; }
int curandSetStream() { return 0; }
int cufftPlan1d(int *plan) { return *plan = 1, 0; }
int cufftSetStream() { return 0; }

// Each tensor is one float.
int cudnnCreate() { return 0; }
int cudnnSetStream(void *handle, void *given) { return stream = given, 0; }
int cudnnGetStream(void *handle, void **answer) { return *answer = stream, 0; }
int cudnnGetFilterSizeInBytes(void *filter, long *bytes) { return *bytes = 4, 0; }
int cudnnGetTensorNdDescriptor(void *tensor, int most, int *type, int *axes) { return *type = *axes = 0; }

// A descriptor is the address of its one float. The shim has zeroed the answers that are left out.
typedef long *Out;
int cusparseCreate() { return 0; }
int cusparseSetStream(void *handle, void *given) { return stream = given, 0; }
int cusparseGetStream(void *handle, void **answer) { return *answer = stream, 0; }
int cusparseSetPointerMode(void *handle, int mode) { return pointer_mode = mode, 0; }
int cusparseGetPointerMode(void *handle, int *mode) { return *mode = pointer_mode, 0; }
int cusparseCreateDnVec(Out made, int len, long values) { return *made = values, 0; }
int cusparseCreateDnMat(Out made, int m, int n, int step, long values) { return *made = values, 0; }
int cusparseCreateSpVec(Out made, int len, int count, int indices, long values) { return *made = values, 0; }
int cusparseCreateCoo(Out made, int m, int n, int count, int i, int j, long values) { return *made = values, 0; }
int cusparseSpMatGetFormat(long it, Out coo) { return *coo = 3, 0; }
int cusparseSpMatGetStridedBatch() { return 0; }
int cusparseDnMatGetStridedBatch() { return 0; }
int cusparseDnVecGet(long it, Out len, Out values) { return *len = 1, *values = it, 0; }
int cusparseDnMatGet(long it, Out m, Out n, Out step, Out values) { return *m = *n = *step = 1, *values = it, 0; }
int cusparseSpVecGet(long it, Out len, Out count, Out i, Out values, Out kind) {
    return *count = 1, *kind = 2, *values = it, 0;
}
int cusparseCooGet(long it, Out m, Out n, Out count, Out i, Out j, Out values, Out kind) {
    return *count = 1, *kind = 2, *values = it, 0;
}
