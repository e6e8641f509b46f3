//! A model's tensors, by name.

use half::{bf16, f16};
use ndarray::{Array1, Array2};
use safetensors::{Dtype, SafeTensors};

use super::error::Cause;

/// The tensors whose names begin with a prefix.
pub(super) struct Weights<'a> {
    file: &'a SafeTensors<'a>,
    prefix: String,
}

impl<'a> Weights<'a> {
    pub(super) fn new(file: &'a SafeTensors<'a>) -> Self {
        Self { file, prefix: String::new() }
    }

    pub(super) fn under(&self, name: &str) -> Self {
        Self { file: self.file, prefix: format!("{}{name}.", self.prefix) }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.file.tensor(&format!("{}{name}", self.prefix)).is_ok()
    }

    pub(super) fn vector(&self, name: &str, length: usize) -> Result<Array1<f32>, Cause> {
        self.values(name, &[length]).map(Array1::from)
    }

    pub(super) fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Array2<f32>, Cause> {
        Ok(Array2::from_shape_vec((rows, columns), self.values(name, &[rows, columns])?)?)
    }

    fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, Cause> {
        fn decode<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().copied().map(value).collect()
        }
        let name = format!("{}{name}", self.prefix);
        let tensor = self.file.tensor(&name)?;
        if tensor.shape() != shape {
            return Err(format!("`{name}` has the shape {:?}, and not {shape:?}", tensor.shape()).into());
        }
        match tensor.dtype() {
            Dtype::F32 => Ok(decode(tensor.data(), f32::from_le_bytes)),
            Dtype::F16 => Ok(decode(tensor.data(), |bytes| f16::from_le_bytes(bytes).to_f32())),
            Dtype::BF16 => Ok(decode(tensor.data(), |bytes| bf16::from_le_bytes(bytes).to_f32())),
            Dtype::F64 => Ok(decode(tensor.data(), |bytes| f64::from_le_bytes(bytes) as f32)),
            other => Err(format!("`{name}` holds {other:?} values, which are not supported").into()),
        }
    }
}
