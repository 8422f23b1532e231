//! Times kernels on the machine against the same loops in Rust, and checks that launches leave no memory behind.
//!
//! `cargo bench -p inflight-machine [-- NAME]` fails if a kernel misses its limit on one core, in processor time, or if
//! a second core gains too little, in wall time. The last needs two idle cores.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::hint::black_box;
use std::ops::{Add, Mul};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use inflight_machine::Module;
use support::{Device, launch, params};

const JACOBI_LIMIT: f64 = 10.0;
const PRODUCT_LIMIT: f64 = 25.0;
const LEAST_GAIN: f64 = 1.7;

const SAMPLE: Duration = Duration::from_millis(3);
/// Enough to outlast a few seconds in which another virtual machine shares a core.
const ROUNDS: usize = 400;

struct Bench {
    device: Device,
    module: Module,
    filter: String,
    misses: Vec<String>,
}

fn main() {
    let device = Device::default();
    let module = device.load(&inflight_testkit::compile(include_str!("kernels.cu"), &["-lineinfo"]));
    let filter = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let mut bench = Bench { device, module, filter, misses: Vec::new() };
    println!(
        "{:40} {:>9} {:>9} {:>6} {:>9} {:>9} {:>5}",
        "", "native", "one core", "ratio", "by warps", "two cores", "gain"
    );
    for block in [[256, 1], [32, 8], [16, 16]] {
        bench.compare("jacobi_f32", 512, block, jacobi::<f32>, JACOBI_LIMIT);
        bench.compare("jacobi_f64", 512, block, jacobi::<f64>, JACOBI_LIMIT);
    }
    bench.compare("jacobi_f64", 2048, [32, 8], jacobi::<f64>, JACOBI_LIMIT);
    bench.compare("square", 128, [16, 16], square, PRODUCT_LIMIT);
    bench.compare("waves", 256, [32, 8], waves, f64::INFINITY);
    if "launches".contains(&bench.filter) {
        bench.launches();
    }
    assert!(bench.misses.is_empty(), "{:#?}", bench.misses);
}

impl Bench {
    /// Runs a kernel and its twin on a square of `side`, and compares their best times. Without a limit they are only
    /// shown.
    fn compare<T: Real>(
        &mut self,
        name: &str,
        side: u32,
        [x, y]: [u32; 2],
        twin: fn(&mut [T], &[T], usize),
        limit: f64,
    ) {
        let label = format!("{name} {side}x{side} in blocks of {x}x{y}");
        let Some(kernel) = self.module.kernel(name).filter(|_| label.contains(&self.filter)) else { return };
        let from: Vec<_> = (0..side * side).map(|at| T::from((at % 7) as f32)).collect();
        let mut to = from.clone();
        let args = [self.device.upload(&to), self.device.upload(&from), side.into()];
        let params = params(&kernel, &args);
        let launch = launch([side / x, side / y, 1], [x, y, 1], &params);
        let mut time = |helpers, clock| {
            self.device.helpers = helpers;
            mean_time(clock, || assert!(kernel.run(&launch, &self.device).faults.is_empty()))
        };
        let mut best = [Duration::MAX; 4];
        for _ in 0..ROUNDS {
            let native = mean_time(cpu_time, || twin(black_box(&mut to), black_box(&from), black_box(side as usize)));
            let times = [native, time(0, cpu_time), time(0, wall_time), time(1, wall_time)];
            best = std::array::from_fn(|index| best[index].min(times[index]));
        }
        let mut pairs = self.device.download::<T>(args[0]).into_iter().zip(to);
        assert!(pairs.all(|(found, expected)| (found.into() - expected.into()).abs() < 1e-6), "{label} is wrong");
        let by_warps = (0..5).map(|_| mean_time(cpu_time, || drop(kernel.run_by_warps(&launch, &self.device))));
        let ([native, one, alone, two], by_warps) = (best, by_warps.min().unwrap_or_default());
        let (ratio, gain) = (one.div_duration_f64(native), alone.div_duration_f64(two));
        println!("{label:40} {native:>9.1?} {one:>9.1?} {ratio:6.1} {by_warps:>9.1?} {two:>9.1?} {gain:5.2}");
        self.misses.extend((ratio > limit).then(|| format!("{label} takes over {limit} times as long as the loop")));
        self.misses.extend(
            (gain < LEAST_GAIN && limit.is_finite())
                .then(|| format!("{label} gains under {LEAST_GAIN} from a second core")),
        );
    }

    fn launches(&self) {
        const ROUND: u32 = 100_000;
        let kernel = self.module.kernel("waves").expect("the source has it");
        let params = params(&kernel, &[self.device.upload(&[0f32; 32]), self.device.upload(&[1f32; 32]), 32]);
        let run = || drop(kernel.run(&launch([1; 3], [32, 1, 1], &params), &self.device));
        let time = (0..100).map(|_| mean_time(cpu_time, run)).min().unwrap_or_default();
        let before = resident_kib();
        (0..ROUND).for_each(|_| run());
        let after = resident_kib();
        println!("a launch of one warp takes {time:.1?}, and {ROUND} more add {} KiB", after - before);
        assert!(after - before < 256, "memory grows with launches");
    }
}

/// Repeats `work` for a while, so that short and long work meet the same disturbances.
fn mean_time(clock: fn() -> Duration, mut work: impl FnMut()) -> Duration {
    let (start, mut runs) = (clock(), 0);
    loop {
        let more = runs / 2 + 1;
        (0..more).for_each(|_| work());
        runs += more;
        let spent = clock() - start;
        if spent >= SAMPLE {
            return spent / runs;
        }
    }
}

fn wall_time() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

#[allow(unsafe_code)]
fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn resident_kib() -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    size.expect("the status has the resident size")
}

trait Real: Pod + From<f32> + Into<f64> + Add<Output = Self> + Mul<Output = Self> {}
impl Real for f32 {}
impl Real for f64 {}

/// Written on slices of equal length, so that the compiler vectorizes it.
fn jacobi<T: Real>(to: &mut [T], from: &[T], side: usize) {
    for y in 1..side - 1 {
        let (start, len) = (y * side + 1, side - 2);
        let [left, right, above, below] =
            [start - 1, start + 1, start - side, start + side].map(|at| &from[at..][..len]);
        for (x, value) in to[start..][..len].iter_mut().enumerate() {
            *value = T::from(0.25) * (left[x] + right[x] + above[x] + below[x]);
        }
    }
}

fn square(to: &mut [f32], from: &[f32], side: usize) {
    for (sums, row) in to.chunks_mut(side).zip(from.chunks(side)) {
        sums.fill(0.0);
        for (factor, other) in row.iter().zip(from.chunks(side)) {
            sums.iter_mut().zip(other).for_each(|(sum, value)| *sum += factor * value);
        }
    }
}

fn waves(to: &mut [f32], from: &[f32], _: usize) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = (-from).exp() * from.sin());
}
