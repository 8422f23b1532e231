//! Trial values for symbols. Two ranges are only said to overlap if they do in every trial that makes sense.

use rustc_hash::FxHashMap;

use super::{Cond, Poly, Symbol, Symbols};

/// How deep definitions are followed.
const MAX_DEPTH: usize = 64;

pub struct Sample<'s> {
    symbols: &'s Symbols,
    number: u64,
    largest: i64,
    /// The paths that fit the alternatives chosen so far.
    paths: Cond,
    known: FxHashMap<Symbol, Option<i64>>,
}

impl<'s> Sample<'s> {
    /// Trial `number`, with values up to `largest`. Each odd trial reverses the order of the one before it.
    pub fn new(symbols: &'s Symbols, paths: Cond, number: u64, largest: i64, element_size: Option<i64>) -> Self {
        let element = element_size.unwrap_or(if number & 2 == 0 { 4 } else { 8 });
        Self { symbols, number, largest, paths, known: [(Symbols::ELEMENT, Some(element))].into_iter().collect() }
    }

    pub(super) fn with_values(symbols: &'s Symbols, values: impl Iterator<Item = (Symbol, i64)>) -> Self {
        let known = values.map(|(symbol, value)| (symbol, Some(value))).collect();
        Self { known, ..Self::new(symbols, Cond::ALWAYS, 0, 64, None) }
    }

    pub fn value(&mut self, poly: &Poly) -> Option<i64> {
        self.poly(poly, 0)
    }

    fn poly(&mut self, poly: &Poly, depth: usize) -> Option<i64> {
        poly.terms().iter().try_fold(poly.constant, |sum, (factors, coefficient)| {
            let product =
                factors.iter().try_fold(*coefficient, |product, &it| product.checked_mul(self.symbol(it, depth)?));
            sum.checked_add(product?)
        })
    }

    fn symbol(&mut self, symbol: Symbol, depth: usize) -> Option<i64> {
        if let Some(&known) = self.known.get(&symbol) {
            return known;
        }
        let facts = &self.symbols.facts[symbol.0 as usize];
        let value = match facts.definition.as_deref() {
            _ if depth > MAX_DEPTH => None,
            _ if !facts.alternatives.is_empty() => {
                let possible: Vec<_> = facts.alternatives.iter().filter(|it| it.0.meets(self.paths)).collect();
                let (paths, number) = possible.get(self.number as usize % possible.len().max(1))?;
                self.paths &= *paths;
                self.poly(number, depth + 1)
            }
            Some((operator, a, b)) => {
                self.poly(a, depth + 1).zip(self.poly(b, depth + 1)).and_then(|(a, b)| operator.apply(a, b))
            }
            None => Some(self.draw(symbol)),
        };
        self.known.insert(symbol, value);
        value
    }

    /// A multiple of 4, since sizes tend to divide evenly, spread over all magnitudes.
    fn draw(&self, symbol: Symbol) -> i64 {
        // The first numbers from neighbouring seeds keep their distance in all trials, and those of a fork do not.
        let share = fastrand::Rng::with_seed((self.number / 2) << 32 | u64::from(symbol.0)).fork().f64();
        let share = if self.number & 1 == 0 { share } else { 1.0 - share };
        4 * (2.0 * (self.largest as f64 / 8.0).powf(share)) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::{Cond, Sample, Symbols};

    #[test]
    fn any_four_symbols_come_in_every_order() {
        let mut symbols = Symbols::new();
        let all: Vec<_> = (0..40).map(|_| symbols.fresh(false)).collect();
        for four in all.windows(4) {
            let order = |number| {
                let (sample, mut sorted) = (Sample::new(&symbols, Cond::ALWAYS, number, 4096, None), four.to_vec());
                sorted.sort_by_key(|&symbol| sample.draw(symbol));
                sorted
            };
            assert_eq!((0..384).map(order).collect::<std::collections::HashSet<_>>().len(), 24);
        }
    }
}
