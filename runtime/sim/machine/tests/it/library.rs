//! CUDA's math library, which is built on the approximate instructions, against Rust's.

use crate::assert_clean;
use crate::support::Device;

type Function = fn(f64) -> f64;

/// C++ expressions in `x`, which overload for floats and doubles.
const FUNCTIONS: &[(&str, Function)] = &[
    ("sin(x)", f64::sin),
    ("cos(x)", f64::cos),
    ("tan(x)", f64::tan),
    ("asin(x)", f64::asin),
    ("atan2(x, Real(2))", |x| x.atan2(2.0)),
    ("exp(x)", f64::exp),
    ("exp2(x)", f64::exp2),
    ("expm1(x)", f64::exp_m1),
    ("log(x)", f64::ln),
    ("log10(x)", f64::log10),
    ("log1p(x)", f64::ln_1p),
    ("sinh(x)", f64::sinh),
    ("tanh(x)", f64::tanh),
    ("cbrt(x)", f64::cbrt),
    ("rsqrt(x)", |x| x.sqrt().recip()),
    ("pow(x, Real(2.5))", |x| x.powf(2.5)),
    ("hypot(x, Real(3))", |x| x.hypot(3.0)),
    ("fmod(x, Real(0.75))", |x| x % 0.75),
];

const ARGUMENTS: [f32; 16] = [
    0.0,
    -0.0,
    1e-40,
    1e-7,
    0.3,
    -0.9,
    1.0,
    2.5,
    -17.25,
    80.0,
    -100.0,
    123_456.0,
    3e30,
    f32::INFINITY,
    -f32::INFINITY,
    f32::NAN,
];

/// CUDA promises at most this many units in the last place for these.
const TOLERANCE: f64 = 4.0;

fn assert_close(real: &str, round: Function, epsilon: f64, least: f64) {
    let calls: String = FUNCTIONS.iter().map(|(call, _)| format!("*out++ = {call};\n")).collect();
    let source = format!(
        "typedef {real} Real; extern \"C\" __global__ void all(const float *in, double *out) {{
            Real x = in[threadIdx.x]; out += threadIdx.x * {}; {calls} }}",
        FUNCTIONS.len()
    );
    let device = Device::default();
    let kernel = device.load(&inflight_testkit::compile(&source, &[])).kernel("all").unwrap();
    let args = [device.upload(&ARGUMENTS), device.upload(&[0f64; ARGUMENTS.len() * FUNCTIONS.len()])];
    assert_clean(&device.run(&kernel, 1, ARGUMENTS.len() as u32, &args));
    for (x, results) in ARGUMENTS.into_iter().zip(device.download::<f64>(args[1]).chunks(FUNCTIONS.len())) {
        for ((call, function), &found) in FUNCTIONS.iter().zip(results) {
            let expected = round(function(x.into()));
            let is_near =
                expected.is_finite() && (found - expected).abs() <= TOLERANCE * epsilon * expected.abs().max(least);
            let is_same = found == expected || (found.is_nan() && expected.is_nan());
            assert!(is_near || is_same, "{call} for the {real} {x:e} is {found:e}, not {expected:e}");
        }
    }
}

#[test]
fn single_precision_is_within_cudas_bounds() {
    assert_close("float", |value| (value as f32).into(), f32::EPSILON.into(), f32::MIN_POSITIVE.into());
}

#[test]
fn double_precision_is_within_cudas_bounds() {
    assert_close("double", |value| value, f64::EPSILON, f64::MIN_POSITIVE);
}
