//! Turns instructions into functions, files and lines, from the debug information of their objects.

use addr2line::Loader;
use inflight_protocol::log::Frame;
use rustc_hash::FxHashMap;

use super::object::Place;

#[derive(Default)]
pub struct Symbols {
    loaders: FxHashMap<String, Option<Loader>>,
    frames: FxHashMap<Place, Vec<Frame>>,
}

impl Symbols {
    /// The inlined calls at a place, innermost first. There is always one frame.
    pub fn frames(&mut self, place: &Place) -> &[Frame] {
        self.frames.entry(place.clone()).or_insert_with(|| {
            let path = &place.file.path;
            let loader = self.loaders.entry(path.clone()).or_insert_with(|| Loader::new(path).ok());
            let blank = Frame { module: path.clone(), offset: place.offset, ..Frame::default() };
            loader.as_ref().map_or_else(|| vec![blank.clone()], |loader| resolve(loader, &blank))
        })
    }
}

fn resolve(loader: &Loader, blank: &Frame) -> Vec<Frame> {
    let mut frames = Vec::new();
    if let Ok(mut found) = loader.find_frames(blank.offset) {
        while let Ok(Some(frame)) = found.next() {
            let function = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned())).unwrap_or_default();
            let (file, line, column) = frame.location.map(|at| (at.file, at.line, at.column)).unwrap_or_default();
            let (file, line, column) = (file.unwrap_or_default().into(), line.unwrap_or(0), column.unwrap_or(0));
            frames.push(Frame { function, file, line, column, ..blank.clone() });
        }
    }
    if frames.is_empty() {
        frames.push(blank.clone());
    }
    // Line tables name a function without its path, which only the symbol has.
    if let (Some(outermost), Some(symbol)) = (frames.last_mut(), loader.find_symbol(blank.offset)) {
        outermost.function = addr2line::demangle_auto(symbol.into(), None).into_owned();
    }
    frames
}
