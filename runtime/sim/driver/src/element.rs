//! The types of number that the libraries work on.

use inflight_machine::{Format, Rounding};
use num_complex::{Complex32, Complex64};

use crate::{
    error::{Result, require},
    memory::{
        self,
        raw::{load, store},
        unwritten,
    },
    observer,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    I8,
    U8,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
}

impl Element {
    pub fn size(self) -> u64 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::U8 | Self::I32 | Self::U32 | Self::I64 | Self::U64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The type of a complex number's parts, else the type itself.
    pub fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            real => real,
        }
    }

    /// Exact, except for integers of 64 bits.
    #[inline]
    pub fn read(self, address: u64) -> Complex64 {
        match self {
            Self::F16 => Format::F16.value(load::<u16>(address).into()).into(),
            Self::Bf16 => Format::BF16.value(load::<u16>(address).into()).into(),
            Self::F32 => f64::from(load::<f32>(address)).into(),
            Self::F64 => load::<f64>(address).into(),
            Self::C32 => {
                let Complex32 { re, im } = load(address);
                Complex64::new(re.into(), im.into())
            }
            Self::C64 => load(address),
            _ => (self.read_integer(address) as f64).into(),
        }
    }

    /// The same in an allocation, for a routine that computes with the number.
    #[inline]
    pub fn read_operand(self, address: u64) -> Complex64 {
        if unwritten::holds(address, self.size()) {
            observer::computes_with_unwritten(address, self.size());
        }
        self.read_if_written(address)
    }

    /// The same for a number that the routine may leave out.
    #[inline]
    pub fn read_if_written(self, address: u64) -> Complex64 {
        let blank = unwritten::holds(address, self.size()).then(|| [unwritten::byte(); 16]);
        self.read(blank.as_ref().map_or(address, |bytes| bytes.as_ptr() as u64))
    }

    /// Rounds to the nearest value of the type.
    #[inline]
    pub fn write(self, address: u64, value: Complex64) {
        match self {
            Self::F16 => store(address, Format::F16.encode(value.re, Rounding::NearestEven) as u16),
            Self::Bf16 => store(address, Format::BF16.encode(value.re, Rounding::NearestEven) as u16),
            Self::F32 => store(address, value.re as f32),
            Self::F64 => store(address, value.re),
            Self::C32 => store(address, Complex32::new(value.re as f32, value.im as f32)),
            Self::C64 => store(address, value),
            Self::I8 => store(address, value.re.round_ties_even() as i8),
            _ => self.write_integer(address, value.re.round_ties_even() as i128),
        }
    }

    /// For an integer type.
    pub fn read_integer(self, address: u64) -> i128 {
        match self {
            Self::I8 => load::<i8>(address).into(),
            Self::U8 => load::<u8>(address).into(),
            Self::I32 => load::<i32>(address).into(),
            Self::U32 => load::<u32>(address).into(),
            Self::I64 => load::<i64>(address).into(),
            _ => load::<u64>(address).into(),
        }
    }

    /// For an integer type. The value wraps around.
    pub fn write_integer(self, address: u64, value: i128) {
        match self.size() {
            1 => store(address, value as u8),
            4 => store(address, value as u32),
            _ => store(address, value as u64),
        }
    }
}

/// A factor that a call is given by its address.
#[derive(Clone, Copy)]
pub enum Scalar {
    Known(Complex64),
    OnDevice(u64, Element),
}

impl Scalar {
    /// One on the host is read during the call.
    pub fn new(address: u64, element: Element, on_device: bool) -> Result<Self> {
        require(address != 0)?;
        Ok(if on_device { Self::OnDevice(address, element) } else { Self::Known(element.read(address)) })
    }

    /// For the running work.
    pub fn get(self) -> Result<Complex64> {
        match self {
            Self::Known(value) => Ok(value),
            Self::OnDevice(address, element) => {
                memory::check_range(address, element.size()).map(|()| element.read_operand(address))
            }
        }
    }
}
