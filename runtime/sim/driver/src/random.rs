//! cuRAND's pseudo-random generators.
//!
//! The numbers have the right distribution and follow from the seed and the offset alone, but they are not the ones
//! that a GPU draws.

use std::{f64::consts::TAU, sync::Mutex};

use fastrand::Rng;

use crate::{
    driver::{self, StreamHandle},
    error::{Error, Result, require},
    ffi::{Out, api, refused},
    handle::{Handle, Table},
    lock,
    memory::{self, raw},
    schedule::{Kind, Work},
};

/// The release of cuRAND that the simulator stands for: major, minor and patch.
const VERSION: [i32; 3] = [10, 4, 0];
/// Beyond this mean, a Poisson distribution is taken for a normal one.
const EXACT_POISSON_MEAN: f64 = 500.0;

#[derive(Clone, Copy)]
struct Generator {
    /// `None` for one that fills host memory during the call.
    stream: Option<StreamHandle>,
    seed: u64,
    /// How many numbers come before the next, and how many did when the seed was set.
    position: u64,
    offset: u64,
}

type GeneratorHandle = Handle<Generator>;

static GENERATORS: Mutex<Table<Generator>> = Mutex::new(Table::new());

fn create(generator: Out<GeneratorHandle>, kind: u32, stream: Option<StreamHandle>) -> Result {
    if !(100..200).contains(&kind) {
        return Err(Error::unsupported("curandCreateGenerator", "only pseudo-random generators are simulated"));
    }
    require(!generator.is_null())?;
    generator.set(lock(&GENERATORS).add(Generator { stream, seed: 0, position: 0, offset: 0 }))
}

/// Changes a generator, and gives it as it was.
fn change(handle: GeneratorHandle, action: impl FnOnce(&mut Generator)) -> Result<Generator> {
    let mut generators = lock(&GENERATORS);
    let generator = generators.get_mut(handle)?;
    let before = *generator;
    action(generator);
    Ok(before)
}

fn generate<T: Copy>(
    handle: GeneratorHandle,
    to: u64,
    count: u64,
    draw: impl Fn(&mut Rng) -> T + Send + Sync + 'static,
) -> Result {
    let Generator { stream, seed, position, .. } =
        change(handle, |generator| generator.position = generator.position.wrapping_add(count))?;
    let (key, size) = (Rng::with_seed(seed).u64(..), size_of::<T>() as u64);
    let fill = move || {
        for index in 0..count {
            // Each number has a generator of its own, so that an offset costs nothing.
            let mut source = Rng::with_seed(Rng::with_seed(key.wrapping_add(position).wrapping_add(index)).u64(..));
            raw::store(to + index * size, draw(&mut source));
        }
    };
    let Some(stream) = stream else { return require(to != 0).map(|()| fill()) };
    driver::ensure_context()?;
    driver::submit(
        stream,
        Work::new(Kind::Kernel, move || memory::check_range(to, count.saturating_mul(size)).map(|()| fill())),
    )
}

/// In (0, 1], as cuRAND has it.
fn uniform(source: &mut Rng) -> f64 {
    1.0 - source.f64()
}

fn normal(source: &mut Rng, mean: f64, deviation: f64) -> f64 {
    mean + deviation * (-2.0 * uniform(source).ln()).sqrt() * (TAU * uniform(source)).cos()
}

fn poisson(source: &mut Rng, mean: f64) -> u32 {
    if mean > EXACT_POISSON_MEAN {
        return normal(source, mean, mean.sqrt()).round() as u32;
    }
    let (mut count, mut chance, mut left) = (0, (-mean).exp(), uniform(source));
    while left > chance && chance > 0.0 {
        left -= chance;
        count += 1;
        chance *= mean / f64::from(count);
    }
    count
}

fn even(count: u64) -> Result<u64> {
    if count.is_multiple_of(2) { Ok(count) } else { Err(Error::OddLength) }
}

api!(
    fn curandCreateGenerator(generator: Out<GeneratorHandle>, kind: u32) -> Result {
        create(generator, kind, Some(StreamHandle::NULL))
    }

    fn curandCreateGeneratorHost(generator: Out<GeneratorHandle>, kind: u32) -> Result {
        create(generator, kind, None)
    }

    fn curandDestroyGenerator(generator: GeneratorHandle) -> Result {
        lock(&GENERATORS).remove(generator).map(drop)
    }

    fn curandSetStream(generator: GeneratorHandle, stream: StreamHandle) -> Result {
        change(generator, |generator| generator.stream = generator.stream.and(Some(stream))).map(drop)
    }

    fn curandSetPseudoRandomGeneratorSeed(generator: GeneratorHandle, seed: u64) -> Result {
        change(generator, |generator| (generator.seed, generator.position) = (seed, generator.offset)).map(drop)
    }

    fn curandSetGeneratorOffset(generator: GeneratorHandle, offset: u64) -> Result {
        change(generator, |generator| (generator.offset, generator.position) = (offset, offset)).map(drop)
    }

    /// There is one order, and nothing to prepare.
    #[alias(curandSetGeneratorOrdering)]
    fn curandGenerateSeeds(generator: GeneratorHandle) -> Result {
        change(generator, |_| ()).map(drop)
    }

    fn curandGenerate(generator: GeneratorHandle, to: u64, count: u64) -> Result {
        generate(generator, to, count, |source| source.u32(..))
    }

    fn curandGenerateUniform(generator: GeneratorHandle, to: u64, count: u64) -> Result {
        generate(generator, to, count, |source| uniform(source) as f32)
    }

    fn curandGenerateUniformDouble(generator: GeneratorHandle, to: u64, count: u64) -> Result {
        generate(generator, to, count, uniform)
    }

    fn curandGenerateNormal(generator: GeneratorHandle, to: u64, count: u64, mean: f32, deviation: f32) -> Result {
        generate(generator, to, even(count)?, move |source| normal(source, mean.into(), deviation.into()) as f32)
    }

    fn curandGenerateNormalDouble(
        generator: GeneratorHandle,
        to: u64,
        count: u64,
        mean: f64,
        deviation: f64,
    ) -> Result {
        generate(generator, to, even(count)?, move |source| normal(source, mean, deviation))
    }

    fn curandGenerateLogNormal(generator: GeneratorHandle, to: u64, count: u64, mean: f32, deviation: f32) -> Result {
        generate(generator, to, even(count)?, move |source| normal(source, mean.into(), deviation.into()).exp() as f32)
    }

    fn curandGenerateLogNormalDouble(
        generator: GeneratorHandle,
        to: u64,
        count: u64,
        mean: f64,
        deviation: f64,
    ) -> Result {
        generate(generator, to, even(count)?, move |source| normal(source, mean, deviation).exp())
    }

    #[alias(curandGeneratePoissonMethod)]
    fn curandGeneratePoisson(generator: GeneratorHandle, to: u64, count: u64, mean: f64) -> Result {
        require(mean > 0.0 && mean <= 400_000.0)?;
        generate(generator, to, count, move |source| poisson(source, mean))
    }

    fn curandGetVersion(version: Out<i32>) -> Result {
        version.set(1000 * VERSION[0] + 100 * VERSION[1] + VERSION[2])
    }

    fn curandGetProperty(property: u32, value: Out<i32>) -> Result {
        value.set(*VERSION.get(property as usize).ok_or(Error::InvalidValue)?)
    }
);

mod unsupported {
    super::refused! {
        "quasi-random generators are not simulated" => [
            curandGenerateLongLong curandGetDirectionVectors32 curandGetDirectionVectors64 curandGetScrambleConstants32
            curandGetScrambleConstants64 curandSetQuasiRandomGeneratorDimensions
        ]
        "distributions for kernels are not simulated" => [curandCreatePoissonDistribution curandDestroyDistribution]
    }
}
