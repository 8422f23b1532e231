//! One access stands for those to all the buffers of a struct that a caller has not looked into. That changes no finding.

use inflight_analysis::{Input, check};

use crate::marks::{input, program, root};

const PROGRAMS: usize = 100;

const LIBRARY: &str = "use support::*;
    struct Layer { weights: Field, scratch: Option<Field> }
    struct Model { own: Arc<CudaStream>, side: Arc<CudaStream>, input: Field, layer: Layer, far: Field }
    impl Model {
        fn new(gpu: &Gpu) -> Result<Self> {
            let (own, side) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
            let layer = Layer { weights: field(&own)?, scratch: Some(field(&own)?) };
            Ok(Self { input: field(&own)?, far: field(&side)?, layer, own, side })
        }
        fn forward(&mut self, gpu: &Gpu) -> Result { gpu.add(&self.own, &mut self.layer.weights, &self.input) }
        fn upload(&mut self, gpu: &Gpu) -> Result { gpu.fill_view(&self.side, &mut self.input.as_view_mut()) }
        fn fetch(&mut self, gpu: &Gpu) -> Result { gpu.fill_view(&self.side, &mut self.far.as_view_mut()) }
        fn borrow(&mut self, gpu: &Gpu) -> Result { gpu.fill_view(&self.own, &mut self.far.as_view_mut()) }
        fn spill(&mut self, gpu: &Gpu) -> Result { gpu.fill_view(&self.side, &mut self.layer.scratch.as_mut().unwrap().as_view_mut()) }
        fn renew(&mut self) -> Result { Ok(self.layer = Layer { weights: field(&self.side)?, scratch: None }) }
        fn finish(&self) -> Result { Ok(self.own.synchronize()?) }
        fn drain(&self) -> Result { Ok(self.side.synchronize()?) }
    }
    fn start(gpu: &Gpu, slot: &mut Option<Model>) -> Result {
        let mut model = Model::new(gpu)?;
        model.forward(gpu)?;
        *slot = Some(model);
        Ok(())
    }";

const REPLACE: &str = "model = Model::new(&gpu)?;";
const CAPTURE: &str = "model.own.begin_capture(MODE)?; model.forward(&gpu)?; graph = model.own.end_capture(FLAGS)?;";
const LAUNCH: &str = "if let Some(graph) = &graph { graph.launch()?; }";
const STEPS: [&str; 17] = [
    "model.forward(&gpu)?;",
    "model.fetch(&gpu)?;",
    "model.upload(&gpu)?;",
    "model.borrow(&gpu)?;",
    "model.spill(&gpu)?;",
    "model.renew()?;",
    "model.finish()?;",
    "model.drain()?;",
    "model.finish()?; model.drain()?;",
    "if input(\"WAITS\") > 0 { model.finish()?; }",
    "for _ in 0..input(\"ROUNDS\") { model.drain()?; }",
    "send(&model.layer.weights);",
    REPLACE,
    "model.layer = Layer { weights: field(&model.own)?, scratch: None };",
    "let mut slot = None; start(&gpu, &mut slot)?; let mut model = slot.unwrap();",
    CAPTURE,
    LAUNCH,
];

#[test]
fn random_uses_of_a_model_have_the_same_findings_if_it_is_left_unopened() {
    let (path, mut random, mut racy) = (root().join("constructs/summaries.rs"), fastrand::Rng::with_seed(7), 0);
    for number in 0..PROGRAMS {
        let mut any = || (0..random.usize(1..7)).map(|_| STEPS[random.usize(..STEPS.len())]).collect();
        // Chance seldom launches a graph whose model is gone.
        let steps = if number == 0 { vec![CAPTURE, REPLACE, LAUNCH] } else { any() };
        let (head, steps) = (["fn main()", "pub fn helper()"][random.usize(..2)], steps.join("\n"));
        let text = format!(
            "{LIBRARY}
            {head} -> Result {{
                let gpu = Gpu::untracked()?;
                let (mut model, mut graph) = (Model::new(&gpu)?, None);
                {steps}
                Ok(())
            }}"
        );
        let [unopened, opened] = [false, true].map(|opens_all| {
            let output = check(&Input { opens_all, ..input(program(&path, &text), &text, true) });
            (output.findings, output.unmodelled)
        });
        assert_eq!(unopened, opened, "{head} {steps}");
        racy += usize::from(!opened.0.is_empty());
    }
    assert!((PROGRAMS / 5..PROGRAMS * 4 / 5).contains(&racy), "{racy} programs have a race");
}
