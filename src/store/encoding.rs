//! Records as MessagePack arrays. A later release may add fields at the end of any of them, at any depth.

use rmpv::ValueRef;
use serde::{
    Deserializer,
    de::{
        IntoDeserializer, Visitor,
        value::{Error, MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};

use super::{
    backend::{Result, StoreError},
    key::Table,
};

pub fn encode<T: Table>(record: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec(record).map_err(|_| StoreError::BadRecord(T::NAME))
}

pub fn decode<T: Table>(mut bytes: &[u8]) -> Option<T> {
    match rmp_serde::from_slice(bytes) {
        Err(rmp_serde::decode::Error::LengthMismatch(_)) => {
            T::deserialize(Lenient(rmpv::decode::read_value_ref(&mut bytes).ok()?)).ok()
        }
        decoded => decoded.ok(),
    }
}

/// Ignores the fields that a struct does not ask for, which rmp-serde refuses to do.
struct Lenient<'de>(ValueRef<'de>);

fn entries<'de>(
    pairs: Vec<(ValueRef<'de>, ValueRef<'de>)>,
) -> MapDeserializer<'de, impl Iterator<Item = (Lenient<'de>, Lenient<'de>)>, Error> {
    MapDeserializer::new(pairs.into_iter().map(|(key, value)| (Lenient(key), Lenient(value))))
}

impl<'de> IntoDeserializer<'de> for Lenient<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Lenient<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            ValueRef::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Lenient)))
            }
            ValueRef::Map(pairs) => visitor.visit_map(entries(pairs)),
            ValueRef::Boolean(value) => visitor.visit_bool(value),
            ValueRef::Integer(value) => match value.as_u64() {
                Some(value) => visitor.visit_u64(value),
                None => visitor.visit_i64(value.as_i64().unwrap_or_default()),
            },
            ValueRef::F32(value) => visitor.visit_f32(value),
            ValueRef::F64(value) => visitor.visit_f64(value),
            ValueRef::String(text) => visitor.visit_str(text.as_str().unwrap_or_default()),
            ValueRef::Binary(bytes) => visitor.visit_borrowed_bytes(bytes),
            ValueRef::Nil | ValueRef::Ext(..) => visitor.visit_unit(),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0 == ValueRef::Nil { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let pairs = match self.0 {
            ValueRef::Map(pairs) => pairs,
            variant => vec![(variant, ValueRef::Nil)],
        };
        visitor.visit_enum(MapAccessDeserializer::new(entries(pairs)))
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}
