//! What the stored values of a column stand for, by its logical type.

use half::f16;
use oneproj_table::Type;
use oneproj_table::number::plain;
use oneproj_table::time::{DAY, days};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

const MILLIS: i64 = DAY / 1_000_000;
const MICROS: i64 = DAY / 1000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    Half,
    /// An integer over this power of ten.
    Decimal(i32),
    Boolean,
    /// A date or a time, in so many ticks a day.
    Ticks(Type, i64),
    Text,
    /// Every value is missing, so the writer knew no type.
    Null,
}

impl Meaning {
    /// Parquet has no type for durations. Their writer may have noted their `ticks_per_day`.
    pub fn of(column: &ColumnDescriptor, ticks_per_day: Option<i64>) -> Result<Self, &'static str> {
        use ConvertedType::*;
        if column.path().parts().len() > 1 || column.max_rep_level() > 0 {
            return Err("the column holds lists or records; flatten it or leave it out");
        }
        let per_day = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLIS,
            TimeUnit::MICROS => MICROS,
            TimeUnit::NANOS => DAY,
        };
        Ok(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(stamp)), ..) => Self::Ticks(Type::Date, per_day(&stamp.unit)),
            (Some(LogicalType::Time(time)), ..) => Self::Ticks(Type::Time, per_day(&time.unit)),
            (Some(LogicalType::Float16), ..) => Self::Half,
            (Some(LogicalType::Unknown), ..) => Self::Null,
            (_, DATE, _) => Self::Ticks(Type::Date, 1),
            (_, TIMESTAMP_MILLIS, _) => Self::Ticks(Type::Date, MILLIS),
            (_, TIMESTAMP_MICROS, _) | (.., Physical::INT96) => Self::Ticks(Type::Date, MICROS),
            (_, TIME_MILLIS, _) => Self::Ticks(Type::Time, MILLIS),
            (_, TIME_MICROS, _) => Self::Ticks(Type::Time, MICROS),
            (_, INTERVAL, _) => {
                return Err(
                    "the column holds intervals, whose months have no one length; convert it to durations",
                );
            }
            (_, DECIMAL, _) => Self::Decimal(column.type_scale()),
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64, _) => Self::Unsigned,
            (.., Physical::BOOLEAN) => Self::Boolean,
            (.., Physical::BYTE_ARRAY) => Self::Text,
            (.., Physical::FIXED_LEN_BYTE_ARRAY) => return Err("the column holds raw bytes; leave it out"),
            _ => ticks_per_day.map_or(Self::Plain, |per_day| Self::Ticks(Type::Time, per_day)),
        })
    }

    pub fn kind(self) -> Option<Type> {
        match self {
            Self::Plain | Self::Unsigned | Self::Half | Self::Decimal(_) => Some(Type::Number),
            Self::Boolean => Some(Type::Boolean),
            Self::Ticks(kind, _) => Some(kind),
            Self::Text => Some(Type::Text),
            Self::Null => None,
        }
    }

    #[inline]
    pub fn of_integer(self, signed: i64, unsigned: u64) -> f64 {
        match self {
            Self::Unsigned => unsigned as f64,
            Self::Decimal(scale) => decimal(signed.into(), scale),
            Self::Ticks(_, per_day) => days(signed.into(), per_day),
            _ => signed as f64,
        }
    }

    pub fn of_bytes(self, bytes: &[u8]) -> f64 {
        match (self, bytes) {
            (Self::Half, &[low, high]) => f16::from_le_bytes([low, high]).to_f64(),
            // Big-endian two's complement.
            (Self::Decimal(scale), [first, rest @ ..]) => {
                let digits = |sum: i128, &byte| sum.checked_mul(256).map(|sum| sum + i128::from(byte));
                rest.iter()
                    .try_fold(first.cast_signed().into(), digits)
                    .map_or(f64::INFINITY, |all| decimal(all, scale))
            }
            _ => f64::NAN,
        }
    }
}

/// Goes by way of text to round once, as the same number in a CSV would.
fn decimal(digits: i128, scale: i32) -> f64 {
    plain(format!("{digits}e{}", -i64::from(scale)).as_bytes()).unwrap_or(f64::NAN)
}
