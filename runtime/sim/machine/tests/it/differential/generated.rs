//! Generates CUDA kernels from seeds. They diverge, call, shuffle and use every space, and all they do is defined.

use fastrand::Rng;
use inflight_ptx::Type;

use super::values::Domain;
use super::{Batch, Case};

const SEEDS: u64 = 48;
const SEEDS_PER_BATCH: usize = 12;

const PRELUDE: &str = r#"
typedef unsigned u32;
typedef unsigned long long u64;
__constant__ u32 table[8] = {3, 1u << 31, 0, 77, ~0u, 65536, 9, 255};
__device__ u32 bits(float x) { return x != x ? 1 : __float_as_uint(x); }
__device__ u64 bits(double x) { return x != x ? 1 : __double_as_longlong(x); }
struct Pair { u32 count; double value; };
__device__ __noinline__ Pair step(Pair pair, u32 *cell) { *cell += pair.count; return {*cell >> 3, pair.value / 3}; }
__device__ __noinline__ u32 descend(u32 x, u32 depth) { return depth ? descend(x * 5, depth - 1) ^ descend(x + 1, depth / 2) : x; }
__device__ u32 rotate(u32 x) { return x << 7 | x >> 25; }
__device__ u32 scramble(u32 x) { return x * 2654435761u; }
__device__ u32 (*functions[2])(u32) = {rotate, scramble};
"#;

const BEGINNING: &str = "
    __shared__ u32 tile[128];
    u32 t = threadIdx.x, row = blockIdx.x * 128 + t, own[4] = {t, 1, 2, row};
    in += 4 * row, out += 5 * row;
    u32 u0 = in[0], u1 = scramble(row), u2 = t;
    u64 l0 = in[3], l1 = in[3] * u1;
    float f0 = __uint_as_float(in[1]), f1 = t * 0.37f;
    double d0 = __longlong_as_double(in[2]), d1 = row * -1.1;
";

/// Recursion comes last. After one whose depth differs between lanes, an H100 with CUDA 13 ran a vote with part of a warp.
const ENDING: &str = "
    u1 ^= descend(u0, u2 & 3);
    out[0] = u0 + ((u64)u1 << 32), out[1] = l0 ^ l1 * 3, out[2] = bits(f0) + ((u64)bits(f1) << 32);
    out[3] = bits(d0) ^ bits(d1) * 3, out[4] = u2 + ((u64)(own[0] + own[1] * 3 + own[2] * 5 + own[3] * 7) << 32);
";

// The grammar. `@X` stands for a rule's expansion, and the first four choices of each rule end the recursion.

#[rustfmt::skip]
const UNSIGNED: &[&str] = &[
    "u0", "u1", "u2", "@N", "(@U + @U)", "(@U - @U)", "(@U * @U)", "(@U ^ @U)", "(@U & @U)", "(@U / (@U | 1))", "(@U % (@N | 1))",
    "(@U << (@U & 31))", "(u32)((int)@U >> (@U & 31))", "(u32)(short)@U", "(u32)(unsigned char)@U", "(u32)((int)@U / 7)",
    "(u32)min((int)@U, (int)@U)", "__umulhi(@U, @U)", "(u32)__popc(@U)", "(u32)__clzll(@L)", "__byte_perm(@U, @U, @U & 0x7777)",
    "(u32)(@L >> 19)", "bits(@F)", "__float2uint_rz(@F)", "(u32)__double2int_rn(@D)", "(@C ? @U : @U)", "own[@U & 3]",
    "table[@U & 7]", "functions[@U & 1](@U)",
];
#[rustfmt::skip]
const LONG: &[&str] = &[
    "l0", "l1", "(u64)u0", "(u64)(int)u1", "(@L + @L)", "(@L * @L)", "(@L / (@L | 1))", "(@L % (@U | 1))", "(@L >> (@U & 63))",
    "(u64)((long long)@L >> (@U & 63))", "((u64)@U * @U)", "__umul64hi(@L, @L)", "bits(@D)", "(u64)__double2ll_rd(@D)",
    "(u64)((unsigned __int128)@L * @L >> 50)",
];
#[rustfmt::skip]
const FLOAT: &[&str] = &[
    "f0", "f1", "0.1f", "-3.0f", "(@F + @F)", "(@F - @F)", "(@F * @F)", "(@F / @F)", "fmaf(@F, @F, @F)", "sqrtf(fabsf(@F))",
    "floorf(@F)", "roundf(@F)", "__fadd_rz(@F, @F)", "__fmul_ru(@F, @F)", "__saturatef(@F)", "(float)(int)@U", "(float)@L",
    "(float)@D", "(@C ? @F : @F)",
];
#[rustfmt::skip]
const DOUBLE: &[&str] = &[
    "d0", "d1", "0.7", "1e10", "(@D + @D)", "(@D * @D)", "(@D / @D)", "fma(@D, @D, @D)", "sqrt(fabs(@D))", "rint(@D)",
    "__dadd_rd(@D, @D)", "(double)@F", "(double)(long long)@L", "ldexp(@D, (int)(@U & 63) - 32)",
];
#[rustfmt::skip]
const CONDITION: &[&str] = &[
    "(t & 4)", "(u0 & 1)", "(u1 % 3)", "(t < 40)", "(@U < @U)", "((int)@U >= (int)@U)", "(@L > @L)", "(@F < @F)", "!(@D >= @D)",
    "(@C && @C)", "(@C || @C)",
];
#[rustfmt::skip]
const STATEMENT: &[&str] = &[
    "u0 += @U;", "u1 ^= @U;", "f0 = @F;", "d0 = @D;", "u2 = u2 * 3 + @U;", "l0 += @L;", "l1 ^= @L;", "f1 = @F;", "d1 = @D;",
    "{ u32 at = @U & 3; own[at] += @U; }", "if (@C) { @S @S }", "if (@C) { @S } else { @S @S }",
    "for (u32 i = 0, n = @U & 3; i < n; i++) { @S u2 += i; }",
    "for (u32 i = 0; i < 5; i++) { if (@C) continue; @S if (@C) break; @S }",
    "switch (@U % 5) { case 0: @S case 1: @S break; case 3: @S break; default: @S }",
    "{ Pair given = {@U, @D}; Pair pair = step(given, &own[u2 & 3]); u0 ^= pair.count; d1 = pair.value; }",
];
/// What all threads must do together.
const COLLECTIVE: &[&str] = &[
    "u0 += __shfl_sync(~0u, @U, @U & 31);",
    "d1 = __shfl_down_sync(~0u, @D, 3, 8);",
    "u1 ^= __ballot_sync(~0u, @C);",
    "u2 += __syncthreads_count(@C);",
    "tile[t] = @U; __syncthreads(); u0 += tile[@U & 127]; __syncthreads();",
    "tile[t] = 0; __syncthreads(); if (@C) atomicAdd(&tile[@U & 127], @U); __syncthreads(); u1 += tile[t]; __syncthreads();",
    "{ bool in = @C; u32 mask = __ballot_sync(~0u, in); if (in) { @S u2 += __reduce_add_sync(mask, u0); } }",
];

pub fn batches() -> Vec<Batch> {
    let seeds: Vec<_> = (0..SEEDS).collect();
    let builds = seeds.chunks(SEEDS_PER_BATCH).map(|seeds| batch(seeds, "-lineinfo"));
    builds.chain([batch(&seeds[..SEEDS_PER_BATCH], "-G")]).collect()
}

fn batch(seeds: &[u64], option: &str) -> Batch {
    let source: String = [PRELUDE.to_owned()].into_iter().chain(seeds.iter().map(|&seed| kernel(seed))).collect();
    let case = |seed| Case {
        name: format!("generated kernel {seed}, built with {option}"),
        kernel: format!("kernel{seed}"),
        args: vec![Domain::Count, Domain::Any(Type::F32), Domain::Any(Type::F64), Domain::Any(Type::U64)],
        results: vec![Domain::Any(Type::U64); 5],
    };
    // The assembler may fuse a product and a sum unless it is told not to.
    let ptx =
        inflight_testkit::compile(&source, &[option, "-arch=compute_90", "--fmad=false", "--device-int128", "-w"]);
    Batch { ptx, cases: seeds.iter().map(case).collect() }
}

fn kernel(seed: u64) -> String {
    let body = expand(&"@S @S @W\n".repeat(4), 0, &mut Rng::with_seed(seed));
    format!("extern \"C\" __global__ void kernel{seed}(const u64 *in, u64 *out) {{{BEGINNING}{body}{ENDING}}}\n")
}

fn expand(template: &str, depth: u32, rng: &mut Rng) -> String {
    let mut parts = template.split('@');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (rule, rest) = part.split_at(1);
        let choices = match rule {
            "U" => UNSIGNED,
            "L" => LONG,
            "F" => FLOAT,
            "D" => DOUBLE,
            "C" => CONDITION,
            "S" => STATEMENT,
            "W" => COLLECTIVE,
            _ => &["1u", "10u", "255u", "0x80000000u", "123456789u"],
        };
        let limit = if depth < 3 { choices.len() } else { 4 };
        text += &expand(choices[rng.u32(..limit as u32) as usize], depth + 1, rng);
        text += rest;
    }
    text
}
