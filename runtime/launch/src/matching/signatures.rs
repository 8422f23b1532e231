//! Compares and describes type signatures.

use inflight_protocol::trace::{Basic, Signature};
use inflight_report::text::counted;

/// Two repeating patterns that agree for as long as both together agree for ever (Fine and Wilf, 1965). A pattern has
/// at most 64 runs.
const MOST_STEPS: usize = 1 << 12;

/// Whether the two have the same types as far as the shorter goes.
pub(super) fn agree(one: &Signature, other: &Signature) -> bool {
    if one.runs == other.runs {
        return true;
    }
    let (mut ones, mut others) = (runs(one), runs(other));
    let (mut first, mut second) = (ones.next(), others.next());
    for _ in 0..MOST_STEPS {
        let (Some((this, left)), Some((that, right))) = (first, second) else { break };
        if this != that && this != Basic::Untyped && that != Basic::Untyped {
            return false;
        }
        let step = left.min(right);
        first = if left == step { ones.next() } else { Some((this, left - step)) };
        second = if right == step { others.next() } else { Some((that, right - step)) };
    }
    true
}

/// Each basic type in turn, with the bytes that it takes.
fn runs(signature: &Signature) -> impl Iterator<Item = (Basic, u64)> {
    let is_plain = signature.runs.len() <= 1;
    let (copies, factor) =
        if is_plain { (1, signature.elements) } else { (signature.elements.min(MOST_STEPS as u64), 1) };
    let all = (0..copies).flat_map(|_| &signature.runs);
    all.map(move |&(basic, count)| (basic, basic.bytes().saturating_mul(count).saturating_mul(factor)))
        .filter(|run| run.1 > 0)
}

/// Such as "64 `f32`", with the names that the types have in Rust.
pub(super) fn describe(signature: &Signature) -> String {
    let run = |basic: Basic, count: u64| {
        let bits = basic.bytes() * 8;
        match basic {
            Basic::Untyped => counted(count, "byte"),
            Basic::Character => format!("{count} `u8`"),
            Basic::Signed(_) => format!("{count} `i{bits}`"),
            Basic::Unsigned(_) => format!("{count} `u{bits}`"),
            Basic::Float(_) => format!("{count} `f{bits}`"),
            Basic::Complex(_) => format!("{count} `Complex<f{}>`", bits / 2),
        }
    };
    match signature.runs[..] {
        _ if signature.bytes() == 0 => "nothing".into(),
        [(basic, count)] => run(basic, count.saturating_mul(signature.elements)),
        ref runs => {
            let shown = runs.iter().take(4).map(|&(basic, count)| run(basic, count));
            let parts: Vec<_> = shown.chain((runs.len() > 4).then(|| "and more".into())).collect();
            format!("{} of ({})", signature.elements, parts.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Basic::*, *};

    #[test]
    fn signatures_agree_as_their_bytes_do() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut verdicts = [0; 2];
        for _ in 0..2000 {
            let mut any = || {
                let kinds = [Signed(4), Signed(4), Signed(4), Float(4), Float(8), Untyped];
                let runs = (0..random.usize(1..4)).map(|_| (kinds[random.usize(..6)], random.u64(1..4))).collect();
                Signature { runs, elements: random.u64(..5) }
            };
            let (one, other) = (any(), any());
            let bytes = |it: &Signature| -> Vec<Basic> {
                let element = it.runs.iter().flat_map(|&(basic, count)| vec![basic; (count * basic.bytes()) as usize]);
                element.collect::<Vec<_>>().repeat(it.elements as usize)
            };
            let expected =
                bytes(&one).into_iter().zip(bytes(&other)).all(|(a, b)| a == b || a == Untyped || b == Untyped);
            assert_eq!(agree(&one, &other), expected, "{one:?} {other:?}");
            verdicts[usize::from(expected)] += 1;
        }
        assert!(verdicts.iter().all(|&count| count > 200), "{verdicts:?}");
    }
}
