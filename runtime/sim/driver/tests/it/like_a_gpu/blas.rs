//! cuBLAS and cuBLASLt. The numbers are small integers, so that every order of operations gives the same result.

use std::sync::Arc;

use cudarc::{
    cublas::{
        CudaBlas, Gemm, GemmConfig, StridedBatchedConfig,
        sys::{
            cublasComputeType_t::*, cublasDiagType_t::*, cublasFillMode_t::*, cublasGemmAlgo_t::*,
            cublasOperation_t::*, cublasSideMode_t::*, cudaDataType_t::*, *,
        },
    },
    cublaslt::{Activation, CudaBlasLT, Matmul, MatmulConfig},
    driver::{CudaStream, DeviceRepr, result},
};

use crate::harness::{Gpu, assert_codes, correct, untyped};

struct Setup {
    stream: Arc<CudaStream>,
    blas: CudaBlas,
    handle: cublasHandle_t,
}

impl Setup {
    fn new() -> Self {
        let stream = Gpu::new().stream();
        let blas = CudaBlas::new(stream.clone()).unwrap();
        Self { handle: *blas.handle(), stream, blas }
    }

    fn up<T: DeviceRepr>(&self, values: &[T]) -> *mut T {
        self.stream.clone_htod(values).unwrap().leak() as *mut T
    }

    fn down<T: DeviceRepr + Default + Copy, const LEN: usize>(&self, values: *mut T) -> [T; LEN] {
        let mut host = [T::default(); LEN];
        unsafe { result::memcpy_dtoh_async(&mut host, values as u64, self.stream.cu_stream()) }.unwrap();
        host
    }
}

#[test]
fn products_of_random_shapes_match_the_definition() {
    correct(|| {
        let (Setup { stream, blas, .. }, mut random) = (Setup::new(), fastrand::Rng::with_seed(1));
        for _ in 0..40 {
            let [m, n, k, batch] = [9, 9, 9, 3].map(|most| random.usize(1..=most));
            let flips = [random.bool(), random.bool(), false];
            let [lda, ldb, ldc] = [0, 1, 2].map(|_| 9 + random.usize(..3));
            let [a, b, c] = [(); 3].map(|()| (0..batch * 100).map(|_| f64::from(random.i8(-4..5))).collect::<Vec<_>>());
            let (alpha, beta) = (f64::from(random.i8(0..3)), f64::from(random.i8(-1..2)));
            let place = |operand: usize, member: usize, row: usize, column: usize| {
                let (row, column) = if flips[operand] { (column, row) } else { (row, column) };
                100 * member + row + column * [lda, ldb, ldc][operand]
            };
            let mut expected = c.clone();
            for (member, row, column) in (0..batch * m * n).map(|i| (i / (m * n), i % m, i / m % n)) {
                let sum: f64 = (0..k).map(|i| a[place(0, member, row, i)] * b[place(1, member, i, column)]).sum();
                let at = place(2, member, row, column);
                expected[at] = alpha * sum + beta * c[at];
            }

            let [transa, transb, _] = flips.map(|flip| if flip { CUBLAS_OP_T } else { CUBLAS_OP_N });
            let [m, n, k, lda, ldb, ldc, batch_size] = [m, n, k, lda, ldb, ldc, batch].map(|size| size as i32);
            let gemm = GemmConfig { transa, transb, m, n, k, alpha, lda, ldb, beta, ldc };
            let config = StridedBatchedConfig { gemm, batch_size, stride_a: 100, stride_b: 100, stride_c: 100 };
            let [a, b, mut c] = [a, b, c].map(|values| stream.clone_htod(&values).unwrap());
            unsafe { blas.gemm_strided_batched(config, &a, &b, &mut c) }.unwrap();
            assert_eq!(stream.clone_dtoh(&c).unwrap(), expected);
        }
    });
}

#[test]
fn products_of_complex_half_and_listed_matrices() {
    correct(|| unsafe {
        let on = Setup::new();
        let (n, complex) = (CUBLAS_OP_N, |x, y| cuDoubleComplex { x, y });
        let (a, c) = (on.up(&[1.0, 2.0, 3.0, -1.0]).cast(), on.up(&[f64::NAN; 2]));
        let (i, zero) = (complex(0.0, 1.0), complex(0.0, 0.0));
        cublasZgemm_v2(on.handle, CUBLAS_OP_C, n, 1, 1, 2, &i, a, 2, a, 2, &zero, c.cast(), 1).result().unwrap();
        assert_eq!(on.down(c), [0.0, 15.0]);

        // 2 and 3 as 16-bit floats.
        let (halves, c) = (on.up(&[0x4000_u16, 0x4200]).cast(), on.up(&[1.0_f32; 2]));
        let (inputs, outputs) = (on.up(&[halves as u64; 2]).cast(), on.up(&[c as u64, c as u64 + 4]).cast());
        let (one, h, f) = (untyped(Box::leak(Box::new(1.0_f32))), CUDA_R_16F, CUDA_R_32F);
        let (compute, any) = (CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DFALT);
        cublasGemmEx(on.handle, n, n, 1, 1, 2, one, halves, h, 1, halves, h, 2, one, c.cast(), f, 1, compute, any)
            .result()
            .unwrap();
        cublasGemmBatchedEx(
            on.handle, n, n, 1, 1, 1, one, inputs, h, 1, inputs, h, 1, one, outputs, f, 1, 2, compute, any,
        )
        .result()
        .unwrap();
        assert_eq!(on.down(c), [18.0, 5.0]);
    });
}

#[test]
fn vectors_with_increments() {
    correct(|| {
        let on = Setup::new();
        let (x, y) = (on.up(&[1.0_f32, 9.0, -2.0, 9.0, 2.0]), on.up(&[10.0_f32, 20.0, 30.0]));
        let (mut dot, mut norm, mut sum, mut largest, mut smallest) = (0.0, 0.0, 0.0, 0, 0);
        assert_codes! {
            cublasSaxpy_v2(on.handle, 3, &2.0, x, 2, y, -1) => 0,
            cublasSscal_v2_64(on.handle, 2, &0.5, y, 2) => 0,
            cublasSdot_v2(on.handle, 3, x, 2, y, 1, &mut dot) => 0,
            cublasSnrm2_v2(on.handle, 3, x, 2, &mut norm) => 0,
            cublasSasum_v2(on.handle, 5, x, 1, &mut sum) => 0,
            cublasIsamax_v2(on.handle, 3, x, 2, &mut largest) => 0,
            cublasIsamin_v2(on.handle, 4, x.add(1), 1, &mut smallest) => 0,
        }
        assert_eq!((dot, norm, sum, largest, smallest), (7.0, 3.0, 23.0, 2, 2));
        assert_eq!(on.down(y), [7.0, 16.0, 16.0]);
        assert_codes! {
            cublasSswap_v2(on.handle, 2, x, 1, y, 1) => 0,
            cublasSrot_v2(on.handle, 1, x, 1, y, 1, &0.0, &1.0) => 0,
            cublasScopy_v2(on.handle, 2, y, 1, x.add(3), -1) => 0,
        }
        assert_eq!((on.down(x), on.down(y)), ([1.0, 16.0, -2.0, 9.0, -7.0], [-7.0, 9.0, 16.0]));
    });
}

#[test]
fn a_givens_rotation_zeroes_its_second_entry() {
    correct(|| {
        let (on, [mut a, mut b, mut cosine, mut sine]) = (Setup::new(), [3.0_f64, -4.0, 0.0, 0.0]);
        unsafe { cublasDrotg_v2(on.handle, &mut a, &mut b, &mut cosine, &mut sine) }.result().unwrap();
        assert_eq!([a, 3.0 * b, cosine, sine].map(|value| value as f32), [-5.0, -5.0, -0.6, 0.8]);
    });
}

#[test]
fn destroying_a_handle_waits_for_the_device() {
    correct(|| {
        let gpu = Gpu::new();
        let (blas, pinned) = (CudaBlas::new(gpu.stream()).unwrap(), gpu.pinned(1));
        gpu.add(&gpu.stream(), pinned.as_mut_ptr() as u64, 1);
        drop(blas);
        assert_eq!(pinned[0], 2);
    });
}

#[test]
fn scalars_on_the_device_are_read_in_stream_order() {
    correct(|| unsafe {
        let on = Setup::new();
        let (x, scalar) = (on.up(&[1.0, 2.0]), on.up(&[0.0]));
        on.blas.set_pointer_mode(cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE).unwrap();
        cublasDdot_v2(on.handle, 2, x, 1, x, 1, scalar).result().unwrap();
        cublasDscal_v2(on.handle, 2, scalar, x, 1).result().unwrap();
        assert_eq!(on.down(x), [5.0, 10.0]);
    });
}

#[test]
fn other_matrix_routines() {
    correct(|| unsafe {
        let on = Setup::new();
        let (h, n, t) = (on.handle, CUBLAS_OP_N, CUBLAS_OP_T);
        let (a, x) = (on.up(&[1.0, 2.0, 3.0, 4.0]), on.up(&[1.0, -1.0]));
        let after = |call: &dyn Fn(*mut f64) -> cublasStatus_t| {
            let c = on.up(&[4.0; 4]);
            call(c).result().map(|()| on.down(c)).unwrap()
        };
        assert_eq!(after(&|c| cublasDgemv_v2(h, t, 2, 2, &2.0, a, 2, x, 1, &1.0, c, 2)), [2.0, 4.0, 2.0, 4.0]);
        assert_eq!(after(&|c| cublasDger_v2(h, 2, 2, &1.0, x, 1, a, 1, c, 2)), [5.0, 3.0, 6.0, 2.0]);
        assert_eq!(after(&|c| cublasDgeam(h, t, n, 2, 2, &1.0, a, 2, &-1.0, c, 2, c, 2)), [-3.0, -1.0, -2.0, 0.0]);
        assert_eq!(after(&|c| cublasDdgmm(h, CUBLAS_SIDE_RIGHT, 2, 2, a, 2, x, 1, c, 2)), [1.0, 2.0, -3.0, -4.0]);
        let (lower, upper, plain) = (CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_DIAG_NON_UNIT);
        assert_eq!(after(&|c| cublasDsyrk_v2(h, lower, n, 2, 2, &1.0, a, 2, &0.0, c, 2)), [10.0, 14.0, 4.0, 20.0]);
        assert_eq!(after(&|c| cublasDtrsv_v2(h, upper, t, CUBLAS_DIAG_UNIT, 2, a, 2, c, 1)), [4.0, -8.0, 4.0, 4.0]);
        let solve = |side| after(&|c| cublasDtrsm_v2(h, side, lower, n, plain, 2, 2, &1.0, a, 2, c, 2));
        assert_eq!([solve(CUBLAS_SIDE_LEFT), solve(CUBLAS_SIDE_RIGHT)], [[4.0, -1.0, 4.0, -1.0], [2.0, 2.0, 1.0, 1.0]]);
    });
}

#[test]
fn bad_arguments_are_errors() {
    correct(|| {
        let on = Setup::new();
        let (a, n) = (on.up(&[0.0; 4]), CUBLAS_OP_N);
        assert_codes! {
            cublasDgemm_v2(std::ptr::null_mut(), n, n, 2, 2, 2, &1.0, a, 2, a, 2, &0.0, a, 2) => 1,
            cublasDgemm_v2(on.handle, n, n, 2, 2, 2, &1.0, a, 1, a, 2, &0.0, a, 2) => 7,
            cublasDgemm_v2(on.handle, n, n, -1, 2, 2, &1.0, a, 2, a, 2, &0.0, a, 2) => 7,
            cublasDgemm_v2(on.handle, n, n, 0, 2, 2, &1.0, a, 2, a, 2, &0.0, a, 2) => 0,
            cublasDgemm_v2(on.handle, n, n, 0, 0, 0, &1.0, a, 0, a, 0, &0.0, a, 0) => 7,
            cublasDgemv_v2(on.handle, n, 2, 2, &1.0, a, 2, a, 0, &0.0, a, 1) => 0,
            cublasDaxpy_v2(on.handle, -1, &1.0, a, 1, a, 1) => 0,
        }
    });
}

#[test]
fn the_light_api_adds_a_bias_and_an_activation() {
    correct(|| {
        let stream = Gpu::new().stream();
        let (blas, up) =
            (CudaBlasLT::new(stream.clone()).unwrap(), |values: &[f32]| stream.clone_htod(values).unwrap());
        let (a, b, bias) = (up(&[1.0, 2.0, 3.0, 4.0]), up(&[1.0, 0.0, 0.0, -1.0]), up(&[1.0, -2.0]));
        let config = MatmulConfig {
            transa: true,
            transb: false,
            transc: false,
            m: 2,
            n: 2,
            k: 2,
            alpha: 1.0,
            lda: 2,
            ldb: 2,
            beta: 0.0,
            ldc: 2,
            stride_a: None,
            stride_b: None,
            stride_c: None,
            stride_bias: None,
            batch_size: None,
        };
        let run = |activation| {
            let mut c = up(&[f32::NAN; 4]);
            unsafe { blas.matmul(config, &a, &b, &mut c, Some(&bias), activation) }.unwrap();
            stream.clone_dtoh(&c).unwrap()
        };
        assert_eq!(run(None), [2.0, 1.0, -1.0, -6.0]);
        assert_eq!(run(Some(&Activation::Relu)), [2.0, 1.0, 0.0, 0.0]);
        let errors =
            run(Some(&Activation::Gelu)).into_iter().zip([1.9546, 0.8412, -0.1588, 0.0]).map(|(a, b)| (a - b).abs());
        assert!(errors.fold(0.0, f32::max) < 2e-3);
    });
}
