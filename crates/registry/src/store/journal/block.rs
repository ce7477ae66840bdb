//! Consecutive records, packed as columns and compressed.
//!
//! Most of a record repeats the last one, and the rest is a random id and a hash. Taken row by
//! row, zstd pays for every change between the two. So each field's values go to a column of their
//! own, with numbers as differences. This knows only protobuf's wire format, and gives back
//! exactly the bytes that it was given.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use fitstore_core::error::{Context, Reason, Result};
use prost::Message;
use prost::encoding::{decode_varint, encode_varint};

const LEVEL: i32 = 3;
/// The low bits of the key of a field that is a length and bytes. Every other field is a varint.
const LENGTH_DELIMITED: u64 = 2;
/// No field has this key, so it can end a record's shape.
const END: u64 = 0;

/// A record's number, and its stored bytes.
pub(super) type Numbered = (u64, Bytes);

#[derive(Clone, Message)]
pub(super) struct PackedBlock {
    #[prost(uint64, tag = "1")]
    first: u64,
    #[prost(uint64, tag = "2")]
    count: u64,
    /// The keys of each record's fields.
    #[prost(bytes = "vec", tag = "3")]
    shapes: Vec<u8>,
    #[prost(btree_map = "uint64, message", tag = "4")]
    columns: BTreeMap<u64, PackedField>,
}

/// One field of every record that has it.
#[derive(Clone, PartialEq, Message)]
struct PackedField {
    /// Each value, or each value's length, less the one before.
    #[prost(bytes = "vec", tag = "1")]
    numbers: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    bytes: Vec<u8>,
}

impl PackedBlock {
    /// Packs `records`, whose numbers are consecutive.
    pub fn pack(records: &[Numbered]) -> Result<Self> {
        let mut shapes = Vec::new();
        let mut columns: BTreeMap<u64, (PackedField, u64)> = BTreeMap::new();
        for (_, record) in records {
            let mut rest = &record[..];
            while !rest.is_empty() {
                let key = varint(&mut rest)?;
                let number = varint(&mut rest)?;
                let (column, previous) = columns.entry(key).or_default();
                encode_varint(key, &mut shapes);
                encode_varint(zigzag(number.wrapping_sub(std::mem::replace(previous, number))), &mut column.numbers);
                if key & 7 == LENGTH_DELIMITED {
                    column.bytes.extend_from_slice(take(&mut rest, number)?);
                }
            }
            encode_varint(END, &mut shapes);
        }
        let mut zstd = zstd::bulk::Compressor::new(LEVEL).context(Reason::Internal, "cannot start zstd")?;
        let mut compress = |bytes: &[u8]| match bytes {
            [] => Ok(Vec::new()),
            _ => zstd.compress(bytes).context(Reason::Internal, "cannot compress the journal"),
        };
        let shapes = compress(&shapes)?;
        let columns = columns.into_iter().map(|(key, (column, _))| Ok((key, column.map(&mut compress)?)));
        let columns = columns.collect::<Result<_>>()?;
        Ok(Self { first: records.first().map_or(0, |record| record.0), count: records.len() as u64, shapes, columns })
    }

    pub fn numbers(&self) -> Range<u64> {
        self.first..self.first + self.count
    }

    pub fn unpack(&self) -> Result<Vec<Numbered>> {
        let columns = self.columns.iter().map(|(&key, column)| Ok((key, column.map(decompress)?)));
        let columns: Vec<(u64, PackedField)> = columns.collect::<Result<_>>()?;
        let mut readers: BTreeMap<_, _> =
            columns.iter().map(|(key, column)| (*key, (&column.numbers[..], &column.bytes[..], 0_u64))).collect();
        let shapes = decompress(&self.shapes)?;
        let mut shapes = &shapes[..];
        let mut bytes = Vec::new();
        let mut spans = Vec::new();
        for _ in self.numbers() {
            let start = bytes.len();
            while let key @ 1.. = varint(&mut shapes)? {
                let (numbers, values, previous) = readers.get_mut(&key).ok_or_else(malformed)?;
                *previous = previous.wrapping_add(unzigzag(varint(numbers)?));
                encode_varint(key, &mut bytes);
                encode_varint(*previous, &mut bytes);
                if key & 7 == LENGTH_DELIMITED {
                    bytes.extend_from_slice(take(values, *previous)?);
                }
            }
            spans.push(start..bytes.len());
        }
        let bytes = Bytes::from(bytes);
        Ok(self.numbers().zip(spans).map(|(number, span)| (number, bytes.slice(span))).collect())
    }
}

impl PackedField {
    fn map(&self, mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<Self> {
        Ok(Self { numbers: change(&self.numbers)?, bytes: change(&self.bytes)? })
    }
}

fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    match bytes {
        [] => Ok(Vec::new()),
        _ => zstd::decode_all(bytes).context(Reason::Damaged, "cannot decompress the journal"),
    }
}

fn varint(bytes: &mut &[u8]) -> Result<u64> {
    decode_varint(bytes).map_err(|_| malformed())
}

fn take<'a>(bytes: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    bytes.split_off(..length as usize).ok_or_else(malformed)
}

/// Makes a small difference a small number, whatever its sign.
fn zigzag(difference: u64) -> u64 {
    (difference << 1) ^ ((difference as i64 >> 63) as u64)
}

fn unzigzag(number: u64) -> u64 {
    (number >> 1) ^ (number & 1).wrapping_neg()
}

fn malformed() -> fitstore_core::error::Error {
    Reason::Damaged.because("a block of the journal is malformed")
}

#[cfg(test)]
mod tests {
    use prost::encoding::{bytes, uint64};

    use super::*;

    #[test]
    fn any_fields_come_back_byte_for_byte() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut record = |number| {
            let mut record = Vec::new();
            for _ in 0..rng.usize(..8) {
                match rng.u32(1..40) {
                    tag if rng.bool() => uint64::encode(tag, &(rng.u64(..) >> rng.u32(..64)), &mut record),
                    tag => bytes::encode(tag, &vec![rng.u8(..); rng.usize(..300)], &mut record),
                }
            }
            (number, Bytes::from(record))
        };
        let records: Vec<Numbered> = (7..900).map(&mut record).collect();
        assert_eq!(PackedBlock::pack(&records).unwrap().unpack().unwrap(), records);
    }
}
