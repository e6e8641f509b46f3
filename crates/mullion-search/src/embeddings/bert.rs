//! The BERT encoder, for one text at a time.
//!
//! `candle-transformers` has one, but only together with every other architecture that it knows.

use std::num::NonZeroUsize;

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{Activation, Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;

/// What is used of a model's `config.json`.
#[derive(Deserialize)]
pub(super) struct Config {
    vocab_size: usize,
    type_vocab_size: usize,
    pub(super) max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: NonZeroUsize,
    hidden_act: Activation,
    layer_norm_eps: f64,
}

pub(super) struct Bert {
    words: Embedding,
    positions: Tensor,
    segment: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub(super) fn load(config: &Config, weights: VarBuilder) -> Result<Self> {
        // A checkpoint saved with a task's head has the encoder one level down.
        let nested = weights.contains_tensor("bert.embeddings.word_embeddings.weight");
        let weights = if nested { weights.pp("bert") } else { weights };
        let (width, tables) = (config.hidden_size, weights.pp("embeddings"));
        Ok(Self {
            words: embedding(config.vocab_size, width, tables.pp("word_embeddings"))?,
            positions: tables.get((config.max_position_embeddings, width), "position_embeddings.weight")?,
            segment: tables.get((config.type_vocab_size, width), "token_type_embeddings.weight")?.get(0)?,
            norm: layer_norm(width, config.layer_norm_eps, tables.pp("LayerNorm"))?,
            layers: (0..config.num_hidden_layers)
                .map(|number| Layer::load(config, &weights.pp("encoder.layer").pp(number)))
                .collect::<Result<_>>()?,
        })
    }

    /// One row for each token, as it stands in the vocabulary.
    pub(super) fn look_up(&self, tokens: &[u32]) -> Result<Tensor> {
        self.words.forward(&Tensor::new(tokens, &Device::Cpu)?)
    }

    /// One row for each token, in its context.
    pub(super) fn encode(&self, tokens: &[u32]) -> Result<Tensor> {
        let words = self.look_up(tokens)?;
        let input = (words + self.positions.narrow(0, 0, tokens.len())?)?.broadcast_add(&self.segment)?;
        self.layers.iter().try_fold(input.apply(&self.norm)?, |states, layer| layer.forward(&states))
    }
}

struct Layer {
    heads: NonZeroUsize,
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
    fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let square = |name: &str| linear(width, width, weights.pp(name));
        let norm = |name: &str| layer_norm(width, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            heads: config.num_attention_heads,
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            attention_output: square("attention.output.dense")?,
            attention_norm: norm("attention.output.LayerNorm")?,
            intermediate: linear(width, inner, weights.pp("intermediate.dense"))?,
            activation: config.hidden_act,
            output: linear(inner, width, weights.pp("output.dense"))?,
            output_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let states = (self.attend(states)? + states)?.apply(&self.attention_norm)?;
        let fed = states.apply(&self.intermediate)?.apply(&self.activation)?.apply(&self.output)?;
        (fed + states)?.apply(&self.output_norm)
    }

    fn attend(&self, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let head_width = width / self.heads;
        let by_head = |projection: &Linear| {
            states
                .apply(projection)?
                .reshape((tokens, self.heads.get(), head_width))?
                .transpose(0, 1)?
                .contiguous()
        };
        let affinity =
            (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / (head_width as f64).sqrt())?;
        let context = softmax_last_dim(&affinity)?.matmul(&by_head(&self.value)?)?;
        context.transpose(0, 1)?.reshape((tokens, width))?.apply(&self.attention_output)
    }
}
