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
