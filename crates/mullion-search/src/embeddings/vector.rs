//! An embedding at one byte a dimension: a quarter of the memory, and of the time to scan it.

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Vector {
    components: Box<[i8]>,
    inverse_length: f32,
}

impl Vector {
    /// Keeps the direction of `values`.
    pub(super) fn quantize(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        Self::new(values.iter().map(|value| (value / largest * 127.0).round() as i8).collect())
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        Self::new(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    fn new(components: Box<[i8]>) -> Self {
        let inverse_length = (dot(&components, &components).max(1) as f32).sqrt().recip();
        Self { components, inverse_length }
    }

    pub(crate) fn cosine(&self, other: &Self) -> f32 {
        dot(&self.components, &other.components) as f32 * self.inverse_length * other.inverse_length
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        self.components.iter().map(|component| component.cast_unsigned()).collect()
    }
}

/// Vectors of one model, side by side in memory so that a scan reads straight through.
#[derive(Debug)]
pub(crate) struct Vectors {
    components: Box<[i8]>,
    inverse_lengths: Box<[f32]>,
}

impl Vectors {
    pub(super) fn new(vectors: &[Vector]) -> Self {
        Self {
            components: vectors.iter().flat_map(|vector| &vector.components).copied().collect(),
            inverse_lengths: vectors.iter().map(|vector| vector.inverse_length).collect(),
        }
    }

    pub(crate) fn get(&self, position: usize) -> Option<Vector> {
        let width = self.components.len().checked_div(self.inverse_lengths.len())?;
        Some(Vector::new(self.components.get(position * width..)?.get(..width)?.into()))
    }

    /// The cosine of the angle between the vector at `position` and `other`.
    pub(crate) fn cosine(&self, position: usize, other: &Vector) -> Option<f32> {
        let (inverse_length, width) = (self.inverse_lengths.get(position)?, other.components.len());
        let components = self.components.get(position * width..)?.get(..width)?;
        Some(dot(components, &other.components) as f32 * inverse_length * other.inverse_length)
    }
}

/// Blocks of a fixed size compile to wider instructions than one long loop, and take under half the time.
fn dot(a: &[i8], b: &[i8]) -> i32 {
    let block = |a: &[i8], b: &[i8]| a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>();
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    a_blocks.iter().zip(b_blocks).map(|(a, b)| block(a, b)).fold(block(a_rest, b_rest), i32::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_component_counts() {
        assert_eq!(dot(&[-128; 70], &[2; 70]), -128 * 2 * 70);
    }

    #[test]
    fn keeps_the_angle() {
        let vectors = Vectors::new(&[Vector::quantize(&[0.0, 0.0]), Vector::quantize(&[3.0, 4.0])]);
        let cosine = |position| vectors.cosine(position, &Vector::quantize(&[-40.0, -30.0]));
        assert_eq!((cosine(0), cosine(2)), (Some(0.0), None));
        assert!((cosine(1).unwrap() + 0.96).abs() < 0.005);
    }
}
