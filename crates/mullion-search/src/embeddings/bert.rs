//! The BERT encoder and its variant MPNet, for one text at a time. A matrix has one row for each token.
//!
//! A tensor framework has one too, but takes minutes to compile.

use std::f32::consts::FRAC_1_SQRT_2;
use std::num::NonZeroUsize;

use ndarray::{Array1, Array2, Axis, Slice};
use serde::Deserialize;

use super::error::Cause;
use super::weights::Weights;

type Matrix = Array2<f32>;

const ROWS: Axis = Axis(0);
const COLUMNS: Axis = Axis(1);

/// MPNet's first position, which follows that of padding.
const MPNET_FIRST_POSITION: usize = 2;
/// MPNet has this many biases for distances in each direction. Half are for exact ones, and the rest for ranges.
const DISTANCE_BUCKETS: usize = 16;
const LONGEST_DISTANCE: f32 = 128.0;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Architecture {
    Bert,
    Mpnet,
}

/// What is used of a model's `config.json`.
#[derive(Deserialize)]
pub(super) struct Config {
    model_type: Architecture,
    vocab_size: usize,
    /// MPNet has no segments.
    type_vocab_size: Option<NonZeroUsize>,
    pub(super) max_position_embeddings: usize,
    hidden_size: NonZeroUsize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: NonZeroUsize,
    hidden_act: Activation,
    layer_norm_eps: f32,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    /// The others are approximations of it.
    #[serde(alias = "gelu_new", alias = "gelu_pytorch_tanh")]
    Gelu,
    Relu,
    #[serde(alias = "swish")]
    Silu,
}

impl Activation {
    fn of(self, value: f32) -> f32 {
        match self {
            Self::Gelu => value * 0.5 * (1.0 + libm::erff(value * FRAC_1_SQRT_2)),
            Self::Relu => value.max(0.0),
            Self::Silu => value / (1.0 + (-value).exp()),
        }
    }
}

pub(super) struct Bert {
    words: Matrix,
    /// With the first segment's vector added to each.
    positions: Matrix,
    /// For MPNet: what each head adds to its attention, by the [`distance_bucket`] of two tokens.
    distance_bias: Option<Matrix>,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub(super) fn load(config: &Config, weights: Weights<'_>) -> Result<Self, Cause> {
        // A checkpoint saved with a task's head has the encoder one level down.
        let nested = ["bert", "mpnet"].map(|name| weights.under(name));
        let weights =
            nested.into_iter().find(|it| it.has("embeddings.word_embeddings.weight")).unwrap_or(weights);
        let tables = weights.under("embeddings");
        let table = |name: &str, rows| tables.under(name).matrix("weight", rows, config.hidden_size.get());
        let (mut positions, mut distance_bias) =
            (table("position_embeddings", config.max_position_embeddings)?, None);
        if config.model_type == Architecture::Mpnet {
            positions.slice_axis_inplace(ROWS, Slice::from(MPNET_FIRST_POSITION.min(positions.nrows())..));
            let (name, heads) = ("encoder.relative_attention_bias.weight", config.num_attention_heads.get());
            distance_bias = Some(weights.matrix(name, 2 * DISTANCE_BUCKETS, heads)?);
        } else if let Some(segments) = config.type_vocab_size {
            positions += &table("token_type_embeddings", segments.get())?.row(0);
        }
        Ok(Self {
            words: table("word_embeddings", config.vocab_size)?,
            positions,
            distance_bias,
            norm: LayerNorm::load(config, &tables.under("LayerNorm"))?,
            layers: (0..config.num_hidden_layers)
                .map(|number| Layer::load(config, &weights.under(&format!("encoder.layer.{number}"))))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Each token, as it stands in the vocabulary.
    pub(super) fn look_up(&self, tokens: &[u32]) -> Result<Matrix, Cause> {
        let rows: Vec<_> = tokens.iter().map(|token| *token as usize).collect();
        if rows.iter().any(|row| *row >= self.words.nrows()) {
            return Err("its tokenizer gives a token that it does not have".into());
        }
        Ok(self.words.select(ROWS, &rows))
    }

    /// Each token, in its context.
    pub(super) fn encode(&self, tokens: &[u32]) -> Result<Matrix, Cause> {
        if !(1..=self.positions.nrows()).contains(&tokens.len()) {
            return Err(format!("it cannot take {} tokens", tokens.len()).into());
        }
        let input = self.look_up(tokens)? + self.positions.slice_axis(ROWS, Slice::from(..tokens.len()));
        Ok(self
            .layers
            .iter()
            .fold(self.norm.apply(input), |states, layer| layer.apply(states, self.distance_bias.as_ref())))
    }
}

struct Layer {
    head_width: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    activation: Activation,
    output: Linear,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(config: &Config, weights: &Weights<'_>) -> Result<Self, Cause> {
        let (width, inner) = (config.hidden_size.get(), config.intermediate_size);
        if width % config.num_attention_heads != 0 {
            return Err("`hidden_size` is no multiple of `num_attention_heads`".into());
        }
        let attention = weights.under("attention");
        let square = |name: &str| Linear::load(width, width, &attention.under(name));
        let [query, key, value, attention_output, attention_norm] = match config.model_type {
            Architecture::Bert => {
                ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"]
            }
            Architecture::Mpnet => ["attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"],
        };
        Ok(Self {
            head_width: width / config.num_attention_heads,
            query: square(query)?,
            key: square(key)?,
            value: square(value)?,
            attention_output: square(attention_output)?,
            attention_norm: LayerNorm::load(config, &attention.under(attention_norm))?,
            intermediate: Linear::load(width, inner, &weights.under("intermediate.dense"))?,
            activation: config.hidden_act,
            output: Linear::load(inner, width, &weights.under("output.dense"))?,
            output_norm: LayerNorm::load(config, &weights.under("output.LayerNorm"))?,
        })
    }

    fn apply(&self, states: Matrix, distance_bias: Option<&Matrix>) -> Matrix {
        let states = self.attention_norm.apply(self.attend(&states, distance_bias) + states);
        let inner = self.intermediate.apply(&states).mapv_into(|value| self.activation.of(value));
        self.output_norm.apply(self.output.apply(&inner) + states)
    }

    fn attend(&self, states: &Matrix, distance_bias: Option<&Matrix>) -> Matrix {
        let [queries, keys, mut values] = [&self.query, &self.key, &self.value].map(|it| it.apply(states));
        for (number, start) in (0..states.ncols()).step_by(self.head_width).enumerate() {
            let head = Slice::from(start..start + self.head_width);
            let mut affinity = queries.slice_axis(COLUMNS, head).dot(&keys.slice_axis(COLUMNS, head).t())
                / (self.head_width as f32).sqrt();
            if let Some(bias) = distance_bias {
                affinity
                    .indexed_iter_mut()
                    .for_each(|((from, to), it)| *it += bias[(distance_bucket(from, to), number)]);
            }
            let context = softmax(affinity).dot(&values.slice_axis(COLUMNS, head));
            values.slice_axis_mut(COLUMNS, head).assign(&context);
        }
        self.attention_output.apply(&values)
    }
}

fn distance_bucket(from: usize, to: usize) -> usize {
    const EXACT: usize = DISTANCE_BUCKETS / 2;
    let bucket = match from.abs_diff(to) {
        near @ ..EXACT => near,
        far => {
            let share = (far as f32 / EXACT as f32).log2() / (LONGEST_DISTANCE / EXACT as f32).log2();
            (EXACT + (share * EXACT as f32) as usize).min(DISTANCE_BUCKETS - 1)
        }
    };
    if to > from { DISTANCE_BUCKETS + bucket } else { bucket }
}

fn softmax(mut matrix: Matrix) -> Matrix {
    for mut row in matrix.rows_mut() {
        let largest = row.iter().copied().fold(f32::MIN, f32::max);
        row.mapv_inplace(|value| (value - largest).exp());
        row /= row.sum();
    }
    matrix
}

struct Linear {
    /// One column for each output.
    weight: Matrix,
    bias: Array1<f32>,
}

impl Linear {
    fn load(inputs: usize, outputs: usize, weights: &Weights<'_>) -> Result<Self, Cause> {
        // Laid out in the order in which a product reads it.
        let weight = weights.matrix("weight", outputs, inputs)?.t().as_standard_layout().into_owned();
        Ok(Self { weight, bias: weights.vector("bias", outputs)? })
    }

    fn apply(&self, input: &Matrix) -> Matrix {
        input.dot(&self.weight) + &self.bias
    }
}

struct LayerNorm {
    weight: Array1<f32>,
    bias: Array1<f32>,
    epsilon: f32,
}

impl LayerNorm {
    fn load(config: &Config, weights: &Weights<'_>) -> Result<Self, Cause> {
        // The first checkpoints have the older names.
        let names = if weights.has("gamma") { ["gamma", "beta"] } else { ["weight", "bias"] };
        let [weight, bias] = names.map(|name| weights.vector(name, config.hidden_size.get()));
        Ok(Self { weight: weight?, bias: bias?, epsilon: config.layer_norm_eps })
    }

    fn apply(&self, mut matrix: Matrix) -> Matrix {
        let width = matrix.ncols() as f32;
        for mut row in matrix.rows_mut() {
            row -= row.sum() / width;
            row /= (row.dot(&row) / width + self.epsilon).sqrt();
        }
        matrix * &self.weight + &self.bias
    }
}
