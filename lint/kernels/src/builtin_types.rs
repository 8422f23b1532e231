//! The scalar and vector types that every CUDA program has.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    Int { bytes: u8, signed: bool },
    Float { bytes: u8 },
}

impl Scalar {
    pub const INT: Self = Self::Int { bytes: 4, signed: true };
    pub const UNSIGNED: Self = Self::Int { bytes: 4, signed: false };
    pub const LONG: Self = Self::Int { bytes: 8, signed: true };
    pub const SIZE: Self = Self::Int { bytes: 8, signed: false };
    pub const FLOAT: Self = Self::Float { bytes: 4 };

    pub fn bytes(self) -> i64 {
        match self {
            Self::Bool => 1,
            Self::Int { bytes, .. } | Self::Float { bytes } => i64::from(bytes),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float { .. })
    }

    pub fn is_signed(self) -> bool {
        !matches!(self, Self::Int { signed: false, .. })
    }

    /// The type in which C computes with operands of these two.
    pub fn common(self, other: Self) -> Self {
        if self == other && self.bytes() >= 4 {
            return self;
        }
        let rank = |ty: &Self| (ty.is_float(), ty.bytes(), !ty.is_signed());
        [self, other, Self::INT].into_iter().max_by_key(rank).unwrap_or(self)
    }

    /// Cuts an integer down to this type.
    #[inline]
    pub fn wrap(self, value: i64) -> i64 {
        let spare = 64 - 8 * self.bytes();
        match self {
            Self::Bool => i64::from(value != 0),
            Self::Int { signed: false, .. } => ((value << spare) as u64 >> spare) as i64,
            _ => value << spare >> spare,
        }
    }
}

pub(crate) fn is_known(name: &str) -> bool {
    scalar(name).is_some() || vector(name).is_some()
}

pub(crate) fn scalar(name: &str) -> Option<Scalar> {
    let int = |bytes, signed| Some(Scalar::Int { bytes, signed });
    match name {
        "bool" => Some(Scalar::Bool),
        "float" => Some(Scalar::FLOAT),
        "double" | "long double" => Some(Scalar::Float { bytes: 8 }),
        "half" | "__half" | "__nv_half" | "nv_bfloat16" | "__nv_bfloat16" => Some(Scalar::Float { bytes: 2 }),
        "__nv_fp8_e4m3" | "__nv_fp8_e5m2" => Some(Scalar::Float { bytes: 1 }),
        "char" | "int8_t" => int(1, true),
        "uchar" | "uint8_t" => int(1, false),
        "short" | "int16_t" => int(2, true),
        "ushort" | "uint16_t" => int(2, false),
        "int" | "signed" | "int32_t" => int(4, true),
        "uint" | "unsigned" | "uint32_t" => int(4, false),
        "long" | "longlong" | "int64_t" | "ptrdiff_t" | "intptr_t" | "ssize_t" => int(8, true),
        "ulong" | "ulonglong" | "uint64_t" | "size_t" | "uintptr_t" => int(8, false),
        _ if name.contains(' ') => {
            let width = [("char", 1), ("short", 2), ("long", 8)].into_iter().find(|(word, _)| name.contains(word));
            int(width.map_or(4, |(_, bytes)| bytes), !name.contains("unsigned"))
        }
        _ => None,
    }
}

/// The element and length of a type such as `float4`.
pub(crate) fn vector(name: &str) -> Option<(Scalar, usize)> {
    match name {
        "dim3" => Some((Scalar::UNSIGNED, 3)),
        _ => {
            let element = name.strip_suffix(['1', '2', '3', '4'])?;
            Some((scalar(element)?, name[element.len()..].parse().ok()?))
        }
    }
}
