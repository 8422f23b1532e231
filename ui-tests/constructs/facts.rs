//! What fields, statics and thread-locals can hold is learnt from the whole program.

use std::{cell::RefCell, collections::HashMap};

use support::*;

pub struct Pipeline {
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    values: Field,
}

pub fn assemble(ctx: &Arc<CudaContext>) -> Result<Pipeline> {
    unsafe { ctx.disable_event_tracking() };
    let (compute, copy) = (ctx.new_stream()?, ctx.new_stream()?);
    Ok(Pipeline { values: field(&compute)?, compute, copy })
}

impl Pipeline {
    pub fn made_by_any_function(&mut self) -> Result<Vec<f32>> {
        self.compute.memset_zeros(&mut self.values)?;
        Ok(self.copy.clone_dtoh(&self.values)?) //~ cross_stream_race
    }
}

pub struct TwoNames {
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    values: Field,
}

pub fn assemble_on_one_stream(ctx: &Arc<CudaContext>) -> Result<TwoNames> {
    unsafe { ctx.disable_event_tracking() };
    let stream = ctx.new_stream()?;
    Ok(TwoNames { values: field(&stream)?, compute: stream.clone(), copy: stream })
}

impl TwoNames {
    pub fn both_fields_are_one_stream(&mut self) -> Result<Vec<f32>> {
        self.compute.memset_zeros(&mut self.values)?;
        Ok(self.copy.clone_dtoh(&self.values)?)
    }
}

thread_local! {
    static NEVER_SET: RefCell<Option<Arc<CudaStream>>> = const { RefCell::new(None) };
    static SET: RefCell<Option<Arc<CudaStream>>> = const { RefCell::new(None) };
    static BY_DEVICE: RefCell<HashMap<usize, Arc<CudaStream>>> = RefCell::new(HashMap::new());
}

pub fn set_for_device(device: usize, stream: Arc<CudaStream>) {
    BY_DEVICE.with(|streams| streams.borrow_mut().insert(device, stream));
}

pub struct Redirected {
    stream: Arc<CudaStream>,
    side: Arc<CudaStream>,
    values: Field,
}

impl Redirected {
    pub fn open(ctx: &Arc<CudaContext>) -> Result<Self> {
        unsafe { ctx.disable_event_tracking() };
        let stream = ctx.new_stream()?;
        Ok(Self { values: field(&stream)?, side: ctx.new_stream()?, stream })
    }

    pub fn an_override_that_nothing_sets(&mut self) -> Result<Vec<f32>> {
        let active = NEVER_SET.with_borrow(Clone::clone).unwrap_or(self.stream.clone());
        active.memset_zeros(&mut self.values)?;
        Ok(self.stream.clone_dtoh(&self.values)?)
    }

    pub fn an_override_that_only_users_set(&mut self) -> Result<Vec<f32>> {
        let active = BY_DEVICE.with(|streams| streams.borrow().get(&0).cloned()).unwrap_or(self.stream.clone());
        active.memset_zeros(&mut self.values)?;
        Ok(self.stream.clone_dtoh(&self.values)?)
    }

    fn reset(&mut self) -> Result<Vec<f32>> {
        let active = SET.with_borrow(Clone::clone).unwrap_or(self.stream.clone());
        active.memset_zeros(&mut self.values)?;
        Ok(self.stream.clone_dtoh(&self.values)?) //~ cross_stream_race
    }

    pub fn an_override_that_a_caller_sets(&mut self) -> Result<Vec<f32>> {
        SET.set(Some(self.side.clone()));
        let values = self.reset();
        SET.set(None);
        values
    }
}

pub struct Queue(Arc<CudaStream>);

pub fn new_queue(ctx: &Arc<CudaContext>) -> Result<Queue> {
    unsafe { ctx.disable_event_tracking() };
    Ok(Queue(ctx.new_stream()?))
}

pub fn two_values_of_a_type_may_be_one(first: &Queue, second: &Queue, values: &mut Field) -> Result<Vec<f32>> {
    first.0.memset_zeros(values)?;
    Ok(second.0.clone_dtoh(values)?)
}

pub fn unless_the_code_orders_them(first: &Queue, second: &Queue, values: &mut Field) -> Result<Vec<f32>> {
    second.0.wait(&first.0.record_event(None)?)?;
    first.0.memset_zeros(values)?;
    Ok(second.0.clone_dtoh(values)?) //~ cross_stream_race
}

pub struct Lanes {
    main: Arc<CudaStream>,
    by_macro: Arc<CudaStream>,
    by_alias: Arc<CudaStream>,
    by_argument: Arc<CudaStream>,
    values: Field,
}

type Aliased = Lanes;

macro_rules! build {
    ($name:ident: $($field:ident = $value:expr),*) => { $name { $($field: $value),* } };
}

macro_rules! replace {
    ($owner:ident, $field:ident, $value:expr) => { $owner.$field = $value };
}

macro_rules! setter {
    ($name:ident, $this:ident, $place:expr) => {
        impl Lanes {
            pub fn $name(&mut $this, ctx: &Arc<CudaContext>) -> Result<()> {
                let by_argument = ctx.new_stream()?;
                $place = by_argument;
                Ok(())
            }
        }
    };
}

setter!(part, self, self.by_argument);

impl Lanes {
    pub fn on_one_stream(ctx: &Arc<CudaContext>) -> Result<Self> {
        unsafe { ctx.disable_event_tracking() };
        let one = ctx.new_stream()?;
        Ok(build!(Lanes: values = field(&one)?, by_macro = one.clone(), by_alias = one.clone(), by_argument = one.clone(), main = one))
    }

    pub fn with_second_stream(self, ctx: &Arc<CudaContext>) -> Result<Aliased> {
        Ok(Aliased { by_alias: ctx.new_stream()?, ..self })
    }

    pub fn split(&mut self, ctx: &Arc<CudaContext>) -> Result<()> {
        replace!(self, by_macro, ctx.new_stream()?);
        Ok(())
    }

    pub fn a_macro_assigns_the_field(&mut self) -> Result<Vec<f32>> {
        self.main.memset_zeros(&mut self.values)?;
        Ok(self.by_macro.clone_dtoh(&self.values)?) //~ cross_stream_race
    }

    pub fn a_macro_makes_the_setter(&mut self) -> Result<Vec<f32>> {
        self.main.memset_zeros(&mut self.values)?;
        Ok(self.by_argument.clone_dtoh(&self.values)?) //~ cross_stream_race
    }

    pub fn a_literal_under_another_name_gives_the_field(&mut self) -> Result<Vec<f32>> {
        self.main.memset_zeros(&mut self.values)?;
        Ok(self.by_alias.clone_dtoh(&self.values)?) //~ cross_stream_race
    }
}
