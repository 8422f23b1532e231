//! Looks for actual numbers that take a path.
//!
//! Conditions on different polynomials count as independent, though `a * b > 0` and `a == 0` are not. So before a race
//! is reported, related conditions are tried with real values. Where none fit, the path may well not exist.

use rustc_hash::FxHashSet;

use super::{Cond, Poly, Sample, Symbol, Symbols};

const TRIALS: usize = 600;
/// With more unknowns than this, random values would miss a path that does exist.
const MAX_UNKNOWNS: usize = 3;

/// Polynomials that share unknowns.
#[derive(Default)]
struct Group<'s> {
    unknowns: Vec<Symbol>,
    polys: Vec<&'s Poly>,
}

impl Symbols {
    pub fn has_witness(&self, mut paths: Cond) -> bool {
        let groups = self.groups(paths);
        groups.iter().filter(|group| group.polys.len() > 1 && group.unknowns.len() <= MAX_UNKNOWNS).all(|group| {
            let (mut random, hints) = (fastrand::Rng::with_seed(0), self.hints(group));
            let fitting = (0..TRIALS).find_map(|_| {
                let values = group.unknowns.iter().map(|&symbol| (symbol, draw(&mut random, &hints)));
                self.narrowed(paths, group, &mut Sample::with_values(self, values))
            });
            fitting.inspect(|fitting| paths = *fitting).is_some()
        })
    }

    /// Leaves the comparisons that `paths` has added to `earlier` out of all searches.
    pub fn distrust(&mut self, paths: Cond, earlier: Cond) {
        let (mut added, earlier) = (paths.variables(), earlier.variables());
        added.retain(|variable| !earlier.contains(variable));
        let comparisons = self.comparisons.iter().filter(|(variable, _)| added.contains(variable));
        self.distrusted.extend(comparisons.map(|(_, poly)| poly.clone()));
    }

    /// The related polynomials that `paths` depends on.
    fn groups(&self, paths: Cond) -> Vec<Group<'_>> {
        let (variables, mut groups) = (paths.variables(), Vec::<Group>::new());
        for (_, poly) in self.comparisons.iter().filter(|(variable, _)| variables.contains(variable)) {
            let mut unknowns = FxHashSet::default();
            if self.distrusted.contains(poly) || !self.collect_unknowns(poly, &mut unknowns) {
                continue;
            }
            let mut merged = Group { unknowns: unknowns.iter().copied().collect(), polys: vec![poly] };
            for related in groups.extract_if(.., |group| group.unknowns.iter().any(|it| unknowns.contains(it))) {
                merged.unknowns.extend(related.unknowns);
                merged.polys.extend(related.polys.into_iter().filter(|other| *other != poly));
            }
            merged.unknowns.sort_unstable();
            merged.unknowns.dedup();
            groups.push(merged);
        }
        groups
    }

    /// Returns whether all of them are plain inputs.
    fn collect_unknowns(&self, poly: &Poly, found: &mut FxHashSet<Symbol>) -> bool {
        for symbol in self.unknowns_in(poly) {
            if self.facts[symbol.index()].is_skip || symbol == Self::ELEMENT {
                return false;
            }
            found.insert(symbol);
        }
        true
    }

    /// The numbers that the polynomials are compared with.
    fn hints(&self, group: &Group) -> Vec<i64> {
        group.polys.iter().flat_map(|poly| &self.bounds[*poly]).map(|bound| bound.0.saturating_abs()).collect()
    }

    /// The paths that the sample's values take, if any.
    fn narrowed(&self, paths: Cond, group: &Group, sample: &mut Sample) -> Option<Cond> {
        group.polys.iter().try_fold(paths, |paths, poly| {
            let (value, bounds) = (sample.value(poly)?, &self.bounds[*poly]);
            let at = bounds.partition_point(|bound| bound.0 < value);
            let below = at.checked_sub(1).map_or(Cond::NEVER, |below| bounds[below].1);
            Some(paths & (bounds.get(at).map_or(Cond::ALWAYS, |bound| bound.1) & !below)).filter(|it| it.is_possible())
        })
    }
}

/// Mostly small, since that is where counters, ranks and flags differ.
fn draw(random: &mut fastrand::Rng, hints: &[i64]) -> i64 {
    match random.u8(..10) {
        0..5 => random.i64(0..=4),
        5..7 => random.i64(0..=17),
        7 => 1 << random.u8(..40),
        _ => random.choice(hints).map_or(0, |hint| hint.saturating_add(random.i64(0..=2))),
    }
}

#[cfg(test)]
mod tests {
    use super::{Poly, Symbols};

    #[test]
    fn a_product_is_zero_with_either_factor() {
        let mut symbols = Symbols::new();
        let [a, b] = [(); 2].map(|()| Poly::from(symbols.fresh(false)));
        let (has_area, has_width) = (symbols.less(&0.into(), &(&a * &b)), symbols.less(&0.into(), &a));
        assert!(symbols.has_witness(!has_area & has_width));
        assert!(!symbols.has_witness(has_area & !has_width));
    }
}
