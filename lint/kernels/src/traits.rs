//! What a piece of code may do, going by its words.

use crate::lex::Token;

/// What the words of an item, and of all that it may refer to, give away without parsing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    pub uses_shared: bool,
    pub syncs: bool,
    pub syncs_warps: bool,
    pub shuffles: bool,
    /// Whether its threads may be ordered in global memory by fences, locks or barriers of the grid.
    pub fences: bool,
    /// The axes of `blockIdx` that it uses.
    pub block_axes: [bool; 3],
    /// How many axes of the block tell its threads apart.
    pub dimensions: usize,
}

impl Traits {
    /// Of these words alone.
    pub fn of(tokens: &[Token]) -> Self {
        let mut traits = Self::default();
        let axis = |at: usize| {
            ["x", "y"].iter().position(|axis| tokens.get(at + 2).is_some_and(|it| it.name == *axis)).unwrap_or(2)
        };
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.name.len() > 2) {
            match token.name.as_str() {
                "__shared__" => traits.uses_shared = true,
                "threadIdx" => traits.dimensions = traits.dimensions.max(axis(at) + 1),
                "__syncwarp" | "tiled_partition" => traits.syncs_warps = true,
                "blockIdx" => traits.block_axes[axis(at)] = true,
                "this_grid" | "this_cluster" | "volatile" | "atomic_ref" | "atomic" => traits.fences = true,
                "thread_index" => traits.dimensions = traits.dimensions.max(2),
                "thread_rank" => traits.dimensions = traits.dimensions.max(1),
                "sync" | "wait" | "arrive_and_wait" | "cub" | "__pipeline_commit" | "__pipeline_wait_prior" => {
                    traits.syncs = true
                }
                word => {
                    traits.syncs |= word.starts_with("__syncthreads")
                        || word.starts_with('"') && (word.contains("bar") || word.contains("async"));
                    traits.shuffles |= word.starts_with("__shfl") || word.ends_with("_sync");
                    traits.fences |= ["__threadfence", "atomicCAS", "atomicExch"].iter().any(|it| word.starts_with(it))
                        || word.starts_with('"')
                            && ["fence", "membar", "acquire", "volatile", "atom"].iter().any(|it| word.contains(it));
                }
            }
        }
        traits
    }

    pub fn is_quiet(self) -> bool {
        !self.uses_shared && !self.syncs
    }

    pub fn with(self, other: Self) -> Self {
        Self {
            uses_shared: self.uses_shared || other.uses_shared,
            syncs: self.syncs || other.syncs,
            syncs_warps: self.syncs_warps || other.syncs_warps,
            shuffles: self.shuffles || other.shuffles,
            fences: self.fences || other.fences,
            block_axes: [0, 1, 2].map(|axis| self.block_axes[axis] || other.block_axes[axis]),
            dimensions: self.dimensions.max(other.dimensions),
        }
    }
}
