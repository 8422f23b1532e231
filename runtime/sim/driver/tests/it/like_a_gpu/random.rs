//! cuRAND.

use cudarc::curand::{CudaRng, sys::curandStatus};

use crate::harness::{Gpu, correct};

const COUNT: usize = 20_000;

#[track_caller]
fn assert_moments(values: &[f64], mean: f64, variance: f64) {
    let average = |term: &dyn Fn(f64) -> f64| values.iter().copied().map(term).sum::<f64>() / values.len() as f64;
    assert!((average(&|value| value) - mean).abs() < 0.04 * variance.sqrt());
    assert!((average(&|value| (value - mean).powi(2)) / variance - 1.0).abs() < 0.05);
}

#[test]
fn numbers_have_their_distribution() {
    correct(|| {
        let stream = Gpu::new().stream();
        let (generator, mut values) =
            (CudaRng::new(1, stream.clone()).unwrap(), stream.alloc_zeros::<f64>(COUNT).unwrap());
        generator.fill_with_uniform(&mut values).unwrap();
        assert_moments(&stream.clone_dtoh(&values).unwrap(), 0.5, 1.0 / 12.0);
        generator.fill_with_normal(&mut values, 3.0, 2.0).unwrap();
        assert_moments(&stream.clone_dtoh(&values).unwrap(), 3.0, 4.0);
        generator.fill_with_log_normal(&mut values, 1.0, 0.5).unwrap();
        assert_moments(&stream.clone_dtoh(&values).unwrap().into_iter().map(f64::ln).collect::<Vec<_>>(), 1.0, 0.25);
        let odd = generator.fill_with_normal(&mut values.slice_mut(..3), 0.0, 1.0);
        assert_eq!(odd.unwrap_err().0, curandStatus::CURAND_STATUS_LENGTH_NOT_MULTIPLE);
    });
}

#[test]
fn seed_and_offset_decide_the_numbers() {
    correct(|| {
        let stream = Gpu::new().stream();
        let draw = |generator: &CudaRng| {
            let mut values = stream.alloc_zeros::<f32>(8).unwrap();
            generator.fill_with_uniform(&mut values).unwrap();
            stream.clone_dtoh(&values).unwrap()
        };
        let [same, mut skipping, other] = [7, 7, 8].map(|seed| CudaRng::new(seed, stream.clone()).unwrap());
        let (first, second) = (draw(&same), draw(&same));
        skipping.set_offset(8).unwrap();
        assert_eq!(draw(&skipping), second);
        assert!(first != second && first != draw(&other));
    });
}
