//! A rewrite that keeps a program's meaning keeps its findings.
//!
//! Each random program is correct but for one wait that may be left out. It is written flat, and then with other names,
//! with calls wrapped, with runs of statements in helpers, and among unrelated code.

use std::{collections::BTreeSet, fmt::Write, ops::Range};

use fastrand::Rng;
use inflight_report::Finding;

use crate::marks;

const PROGRAMS: u64 = 40;
const STREAMS: usize = 2;
const BUFFERS: usize = 3;

#[derive(Clone, Copy)]
enum Step {
    Fill { stream: usize, buffer: usize },
    Zero { stream: usize, buffer: usize },
    Send(usize),
    Receive(usize),
    Sync(usize),
    Join { waiter: usize, other: usize },
}

fn random_steps(random: &mut Rng) -> Vec<Step> {
    let (mut steps, mut busy_on) = (Vec::new(), [None; BUFFERS]);
    for _ in 0..random.usize(4..10) {
        let (stream, buffer) = (random.usize(..STREAMS), random.usize(..BUFFERS));
        let uses =
            [Step::Fill { stream, buffer }, Step::Zero { stream, buffer }, Step::Send(buffer), Step::Receive(buffer)];
        let step = uses[random.usize(..uses.len())];
        let next = matches!(step, Step::Fill { .. } | Step::Zero { .. }).then_some(stream);
        match (std::mem::replace(&mut busy_on[buffer], next), next) {
            (Some(other), None) => steps.push(Step::Sync(other)),
            (Some(other), Some(waiter)) if other != waiter => steps.push(Step::Join { waiter, other }),
            _ => {}
        }
        steps.push(step);
    }
    let waits = (0..steps.len()).filter(|&at| matches!(steps[at], Step::Sync(_) | Step::Join { .. }));
    if let Some(at) = random.choice(waits.collect::<Vec<_>>()) {
        steps.remove(at);
    }
    steps.extend((0..STREAMS).map(Step::Sync));
    steps
}

#[derive(Clone, Debug)]
struct Style {
    /// Of the streams, the buffers and the helpers.
    names: [&'static str; 3],
    /// For each step, how many functions are around it.
    wrappers: Vec<usize>,
    helper: Range<usize>,
    /// Functions that nothing calls. With enough of them, the program is checked by summaries.
    unrelated: usize,
}

impl Style {
    fn flat(steps: usize) -> Self {
        Self { names: ["stream", "field", "part"], wrappers: vec![0; steps], helper: 0..0, unrelated: 0 }
    }

    /// Each rewrite alone, and all of them together.
    fn rewrites(steps: usize, random: &mut Rng) -> [Self; 5] {
        let start = random.usize(..steps);
        let all = Self {
            names: [["lane", "x", "synchronize_"], ["wait", "new", "finish"]][random.usize(..2)],
            wrappers: (0..steps).map(|_| random.usize(..7).saturating_sub(1)).collect(),
            helper: start..random.usize(start + 1..=steps),
            unrelated: [1, 300][random.usize(..2)],
        };
        [
            Self { names: all.names, ..Self::flat(steps) },
            Self { wrappers: all.wrappers.clone(), ..Self::flat(steps) },
            Self { helper: all.helper.clone(), ..Self::flat(steps) },
            Self { unrelated: 1, ..Self::flat(steps) },
            all,
        ]
    }

    /// Each step is on a line that ends in `// step N`.
    fn write(&self, steps: &[Step]) -> String {
        let [s, b, f] = self.names;
        let streams = (0..STREAMS).map(|at| (format!("{s}{at}"), "&Arc<CudaStream>"));
        let variables: Vec<_> = streams.chain((0..BUFFERS).map(|at| (format!("{b}{at}"), "&mut Field"))).collect();
        let parameters: String = variables.iter().map(|(name, ty)| format!(", {name}: {ty}")).collect();
        let arguments: String = variables.iter().map(|(name, _)| format!(", {name}")).collect();
        let mut text = "use support::*;\n".to_owned();
        let mut in_function = |name: String, body: &str| {
            writeln!(text, "fn {name}(gpu: &Gpu{parameters}) -> Result {{\n{body}Ok(())\n}}").unwrap();
            format!("{name}(gpu{arguments})?;\n")
        };

        let mut statements = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            let call = match step {
                Step::Fill { stream, buffer } => format!("gpu.fill({s}{stream}, {b}{buffer})?"),
                Step::Zero { stream, buffer } => format!("{s}{stream}.memset_zeros({b}{buffer})?"),
                Step::Send(buffer) => format!("send({b}{buffer})"),
                Step::Receive(buffer) => format!("receive({b}{buffer})"),
                Step::Sync(stream) => format!("{s}{stream}.synchronize()?"),
                Step::Join { waiter, other } => format!("{s}{waiter}.join({s}{other})?"),
            };
            let wrap = |inner: String, depth| in_function(format!("{f}{at}_{depth}"), &inner);
            statements.push((0..self.wrappers[at]).fold(format!("{call}; // step {at}\n"), wrap));
        }
        if !self.helper.is_empty() {
            let call = in_function(format!("{f}all"), &statements[self.helper.clone()].concat());
            statements.splice(self.helper.clone(), [call]);
        }
        for at in 0..self.unrelated {
            let work = format!("gpu.fill({s}1, {b}2)?; {s}1.synchronize()?; send({b}2); println!(\"{at:>200}\");\n");
            in_function(format!("unrelated{at}"), &work);
        }

        text += "fn main() -> Result {\nlet gpu = &Gpu::untracked()?;\n";
        (0..STREAMS).for_each(|at| writeln!(text, "let {s}{at} = &gpu.ctx.new_stream()?;").unwrap());
        (0..BUFFERS).for_each(|at| writeln!(text, "let {b}{at} = &mut field({s}0)?;").unwrap());
        text + &statements.concat() + "Ok(())\n}\n"
    }
}

/// Each finding by its rule and the steps of its two accesses.
fn findings(text: &str) -> BTreeSet<String> {
    let (path, lines) = (marks::root().join("rules/random.rs"), text.lines().collect::<Vec<_>>());
    let describe = |finding: Finding| {
        let [later, earlier] = [finding.primary_chain(), finding.other_chain()].map(|chain| {
            let mut own = chain.into_iter().filter(|place| place.file == path);
            own.find_map(|place| Some(lines[place.line as usize - 1].split_once("// ")?.1))
        });
        format!("{} at {later:?} after {earlier:?}", finding.rule)
    };
    marks::check(&path, text, false).findings.into_iter().map(describe).collect()
}

#[test]
fn renaming_wrapping_moving_and_adding_code_change_no_finding() {
    let mut racy = 0;
    for seed in 0..PROGRAMS {
        let random = &mut Rng::with_seed(seed);
        let steps = random_steps(random);
        let expected = findings(&Style::flat(steps.len()).write(&steps));
        racy += u64::from(!expected.is_empty());
        for style in Style::rewrites(steps.len(), random) {
            let shown = Style { unrelated: 0, ..style.clone() }.write(&steps);
            assert_eq!(findings(&style.write(&steps)), expected, "seed {seed}, {style:?}:\n{shown}");
        }
    }
    assert!(racy > PROGRAMS / 2, "only {racy} programs have a race");
}
