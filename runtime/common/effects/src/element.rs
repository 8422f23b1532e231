//! The types of elements, and their sizes.

use crate::Arg;

/// Where a call says what its operand's elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// In its name.
    Fixed(ElementSize),
    /// They are integers as wide as the row's counts.
    Count,
    /// In an `MPI_Datatype`.
    Mpi(Arg),
    /// In a `cudaDataType`.
    Cuda(Arg),
    /// The real part of a `cudaDataType`.
    CudaReal(Arg),
    /// The scalars of a `cublasComputeType_t`.
    Compute(Arg),
    /// In an `ncclDataType_t`.
    Nccl(Arg),
}

/// An element's size, and that of its real part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementSize {
    bits: i64,
    complex: bool,
}

impl ElementSize {
    pub const BYTE: Self = Self::real(8);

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

    /// The size of a type by the name of its constant, such as `MPI_DOUBLE`, `ncclFloat16` or `CUDA_C_32F`.
    pub fn of_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let parts = [
            // Pairs of a value and an index, and types whose size depends on the platform or the compiler.
            ("LONG_DOUBLE", 0),
            ("MPI_2", 0),
            ("FLOAT_INT", 0),
            ("DOUBLE_INT", 0),
            ("LONG_INT", 0),
            ("SHORT_INT", 0),
            ("COMPLEX", 0),
            ("INTEGER", 0),
            ("REAL", 0),
            ("WCHAR", 0),
            ("64", 64),
            ("32", 32),
            ("16", 16),
            ("8", 8),
            ("DOUBLE", 64),
            ("LONG", 64),
            ("AINT", 64),
            ("FLOAT", 32),
            ("HALF", 16),
            ("SHORT", 16),
            ("BYTE", 8),
            ("CHAR", 8),
            ("PACKED", 8),
            ("BOOL", 8),
            ("INT", 32),
            ("UNSIGNED", 32),
        ];
        let (_, bits) = parts.into_iter().find(|(part, _)| name.contains(part)).filter(|(_, bits)| *bits > 0)?;
        Some(if name.starts_with("CUDA_C_") { Self::complex(2 * bits) } else { Self::real(bits) })
    }

    pub fn real_part(self) -> Self {
        if self.complex { Self::real(self.bits / 2) } else { self }
    }

    /// The size of `count` elements.
    pub fn bytes(self, count: i64) -> i64 {
        count.saturating_mul(self.bits) / 8
    }
}
