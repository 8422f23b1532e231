//! The sizes of the element types that the libraries name.

/// An element's size, and that of its real part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    bits: i64,
    complex: bool,
}

impl Element {
    pub const fn real(bits: i64) -> Self {
        Self { bits, complex: false }
    }

    pub const fn complex(bits: i64) -> Self {
        Self { bits, complex: true }
    }

    /// A `cudaDataType`.
    pub fn of_cuda_type(code: i32) -> Option<Self> {
        Some(match code {
            16 | 18 | 33 => Self::real(4),
            3 | 8 | 28..=30 | 34 => Self::real(8),
            2 | 14 | 20 | 22 => Self::real(16),
            0 | 10 | 12 => Self::real(32),
            1 | 24 | 26 => Self::real(64),
            17 | 19 => Self::complex(8),
            7 | 9 => Self::complex(16),
            6 | 15 | 21 | 23 => Self::complex(32),
            4 | 11 | 13 => Self::complex(64),
            5 | 25 | 27 => Self::complex(128),
            _ => return None,
        })
    }

    /// The scale type of a `cublasComputeType_t`, which older releases gave as a `cudaDataType`.
    pub fn of_compute_type(code: i32) -> Self {
        match code {
            64 | 65 => Self::real(16),
            70 | 71 | 79 => Self::real(64),
            _ => Self::of_cuda_type(code).unwrap_or(Self::real(32)),
        }
    }

    /// An `ncclDataType_t`.
    pub fn of_nccl_type(code: i32) -> Option<Self> {
        Some(Self::real(match code {
            0 | 1 | 10 | 11 => 8,
            6 | 9 => 16,
            2 | 3 | 7 => 32,
            4 | 5 | 8 => 64,
            _ => return None,
        }))
    }

    pub fn real_part(self) -> Self {
        if self.complex { Self::real(self.bits / 2) } else { self }
    }

    /// The size of `count` elements.
    pub fn bytes(self, count: i64) -> i64 {
        count.saturating_mul(self.bits) / 8
    }
}
