//! Strided spans against the sets of bytes that they stand for.

use std::collections::BTreeSet;

use fastrand::Rng;
use inflight_order::Span;

fn random_span(random: &mut Rng) -> (Span, BTreeSet<u64>) {
    let (start, len, stride, count) = (random.u64(..40), random.u64(..6), random.u64(..12), random.u64(..9));
    let bytes = (0..count).flat_map(|row| (0..len).map(move |byte| start + row * stride + byte)).collect();
    (Span::strided(start, len, stride, count), bytes)
}

#[test]
fn an_overlap_runs_from_the_first_to_the_last_shared_byte() {
    let mut random = Rng::with_seed(1);
    for _ in 0..5_000 {
        let ((a, of_a), (b, of_b)) = (random_span(&mut random), random_span(&mut random));
        let shared = &of_a & &of_b;
        assert_eq!(
            a.overlap(b),
            shared.first().zip(shared.last()).map(|(first, last)| *first..last + 1),
            "{a:?} {b:?}"
        );
    }
}

#[test]
fn clipping_keeps_the_bytes_within_the_range() {
    let mut random = Rng::with_seed(2);
    for _ in 0..5_000 {
        let ((span, mut bytes), range) = (random_span(&mut random), random.u64(..60)..random.u64(..120));
        bytes.retain(|byte| range.contains(byte));
        assert_eq!(span.clip(range).flat_map(Span::rows).flatten().collect::<BTreeSet<_>>(), bytes);
    }
}

#[test]
fn a_span_stops_at_the_end_of_the_address_space() {
    assert_eq!(Span::new(u64::MAX - 4, 100).end(), u64::MAX);
    assert_eq!(Span::strided(16, 8, u64::MAX / 2, u64::MAX).rows().count(), 2);
}
