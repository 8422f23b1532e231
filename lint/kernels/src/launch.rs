//! A launch, as Rust code makes it.

/// What is known of one launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    pub block: Option<[u32; 3]>,
    pub grid: Option<[u32; 3]>,
    /// The integer arguments, by position.
    pub arguments: Vec<Option<i64>>,
}
