//! One translation unit, and what can be asked of its kernels.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use inflight_report::{Finding, Location};

use crate::access::{self, Parameter};
use crate::item::{Item, ItemKind};
use crate::launch::Launch;
use crate::limits::{MAX_BYTES, Refusal};
use crate::name::Name;
use crate::preprocess::{Compiler, Selection};
use crate::reach;
use crate::run::Aim;
use crate::signature::{self, Passed};
use crate::source::Source;
use crate::unit::Unit;

/// One translation unit. Making one is free: it is read when first asked, and only as far as needed.
pub struct Module {
    source: Arc<Source>,
    compiler: Arc<Compiler>,
    selection: OnceLock<Result<Selection, Refusal>>,
    unit: OnceLock<Result<Unit, Refusal>>,
}

impl Module {
    pub fn new(source: Source, compiler: Arc<Compiler>) -> Self {
        Self { source: Arc::new(source), compiler, selection: OnceLock::new(), unit: OnceLock::new() }
    }

    /// The names of its `__global__` functions.
    pub fn kernels(&self) -> Vec<&str> {
        self.kernel_items().map(|(_, item)| item.names[0].as_str()).collect()
    }

    /// A kernel's parameters, or `None` if there is no such kernel.
    pub fn parameters(&self, kernel: &str) -> Option<Vec<Parameter>> {
        let (unit, item) = self.kernel(kernel)?;
        access::parameters(unit, item)
    }

    /// Whether a launch touches any of `bytes`, counted from a pointer parameter; `None` if that cannot be shown.
    /// A launch whose grid is not known is taken to have enough threads.
    pub fn touches(
        &self,
        kernel: &str,
        parameter: usize,
        writes_only: bool,
        launch: &Launch,
        bytes: Range<i64>,
    ) -> Option<bool> {
        let (unit, item) = self.kernel(kernel)?;
        reach::touches(unit, item, launch, Aim::Footprint { parameter, writes_only }, bytes)
    }

    /// How a launch's arguments differ from a kernel's parameters, if they do. `place` gives the place of the argument at a
    /// position, or else of the launch, with a label.
    pub fn mismatch(
        &self,
        kernel: &str,
        arguments: &[Passed],
        place: &dyn Fn(Option<usize>, &str) -> Location,
    ) -> Option<Finding> {
        let (unit, item) = self.kernel(kernel)?;
        signature::mismatch(unit, item, arguments, place)
    }

    /// Whether the kind of each of a kernel's parameters is known.
    pub fn has_plain_parameters(&self, kernel: &str) -> bool {
        self.kernel(kernel).is_some_and(|(unit, item)| signature::is_plain(unit, item))
    }

    /// The files that it includes, directly or not.
    pub fn headers(&self) -> impl Iterator<Item = &Path> {
        self.selection().into_iter().flat_map(Selection::headers)
    }

    /// Why the text was not read, if it was over a limit in what has been asked so far.
    pub fn refusal(&self) -> Option<String> {
        let read = self
            .selection()
            .and_then(|_| self.unit.get().map_or(Ok(()), |unit| unit.as_ref().map(drop).map_err(|it| *it)));
        read.err().map(|refusal| refusal.to_string())
    }

    pub(crate) fn selection(&self) -> Result<&Selection, Refusal> {
        let select = || match self.source.text.len() {
            0..=MAX_BYTES => Selection::new(&self.compiler.read(self.source.clone()), &self.compiler),
            _ => Err(Refusal::Size),
        };
        self.selection.get_or_init(select).as_ref().map_err(|refusal| *refusal)
    }

    pub(crate) fn unit(&self) -> Result<&Unit, Refusal> {
        let read = || Unit::new(self.compiler.clone(), self.selection()?);
        self.unit.get_or_init(read).as_ref().map_err(|refusal| *refusal)
    }

    fn kernel(&self, name: &str) -> Option<(&Unit, &Item)> {
        let unit = self.unit().ok()?;
        Some((unit, unit.named(Name::new(name)).find(|item| item.kind == ItemKind::Kernel)?))
    }

    fn kernel_items(&self) -> impl Iterator<Item = (&Unit, &Item)> {
        self.unit().into_iter().flat_map(|unit| unit.kernels().map(move |item| (unit, item)))
    }
}
