//! A sentence-embedding model: text in, vector out.

use std::fmt;
use std::path::Path;

use ndarray::{Array1, Axis};
use safetensors::SafeTensors;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokenizers::{Encoding, Tokenizer, TruncationParams};

use super::bert::{Bert, Config};
use super::error::{Cause, ModelError};
use super::hub::{self, CONFIG, POOLING, TOKENIZER, WEIGHTS};
use super::vector::Vector;
use super::weights::Weights;
use crate::english::{importance, is_stop_word};
use crate::term::Term;

/// Attention's cost grows with the square of this, and sentence models are trained on little more.
const MAX_TOKENS: usize = 128;

/// A lower limit would leave no room for text beside the special tokens.
const MIN_TOKENS: usize = 8;

/// The length of a vector's second half, where the first has 1.
const WORDS_LENGTH: f32 = 0.6;

/// Identifies a model: the hash of its vector for a fixed text. It changes with the weights, which a name does not,
/// and is far cheaper than hashing them.
pub(crate) type Fingerprint = [u8; 32];

/// A BERT or MPNet sentence-embedding model, run on the CPU.
pub struct Model {
    encoder: Encoder,
    fingerprint: Fingerprint,
}

impl Model {
    /// Loads the model in a folder or, if there is no such folder, the Hugging Face model of that name.
    ///
    /// A named model is downloaded once, to Hugging Face's own cache. `HF_HUB_CACHE`, `HF_HOME`, `HF_ENDPOINT`,
    /// `HF_TOKEN` and `HF_HUB_OFFLINE` are honoured. This blocks, so it must not be called on an async task.
    ///
    /// # Errors
    /// If the model cannot be found, downloaded or read, or is neither a BERT nor an MPNet model.
    pub fn load(name_or_folder: impl AsRef<Path>) -> Result<Self, ModelError> {
        let source = name_or_folder.as_ref();
        let folder = if source.is_dir() { source.to_owned() } else { hub::fetch(&source.to_string_lossy())? };
        let encoder = Encoder::load(&folder)?;
        let probe = encoder.embed("Find the 3 newest Files, and send them to me.")?;
        Ok(Self { encoder, fingerprint: Sha256::digest(probe.to_bytes()).into() })
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub(crate) fn embed(&self, text: &str) -> Result<Vector, ModelError> {
        self.encoder.embed(text)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("fingerprint", &hex::encode(self.fingerprint)).finish_non_exhaustive()
    }
}

struct Encoder {
    tokenizer: Tokenizer,
    bert: Bert,
    pooling: Pooling,
}

/// The first token stands for the text if the model says so, and otherwise the mean of all tokens.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Pooling {
    pooling_mode_cls_token: bool,
}

impl Encoder {
    fn load(folder: &Path) -> Result<Self, ModelError> {
        let config = read(folder, CONFIG, |bytes| Ok(serde_json::from_slice::<Config>(bytes)?))?;
        let tokenizer = read(folder, TOKENIZER, |bytes| {
            let max_length = config.max_position_embeddings.clamp(MIN_TOKENS, MAX_TOKENS);
            // `from_bytes` is generic, and would have the whole parser compiled a second time.
            let mut tokenizer: Tokenizer = str::from_utf8(bytes)?.parse()?;
            tokenizer.with_padding(None);
            tokenizer
                .with_truncation(Some(TruncationParams { max_length, ..TruncationParams::default() }))?;
            Ok(tokenizer)
        })?;
        let bert = read(folder, WEIGHTS, |bytes| {
            Bert::load(&config, Weights::new(&SafeTensors::deserialize(bytes)?))
        })?;
        let pooling = if folder.join(POOLING).exists() {
            read(folder, POOLING, |bytes| Ok(serde_json::from_slice(bytes)?))?
        } else {
            Pooling::default()
        };
        Ok(Self { tokenizer, bert, pooling })
    }

    fn embed(&self, text: &str) -> Result<Vector, ModelError> {
        let values = self.values(text).map_err(|cause| ModelError::Inference(cause.to_string()))?;
        Ok(Vector::quantize(&values))
    }

    /// The model's own vector for the text, and then the sum of its words' vectors. The first is swayed by how a
    /// request is phrased, and the second keeps each thing that it mentions.
    fn values(&self, text: &str) -> Result<Vec<f32>, Cause> {
        let encoding = self.tokenizer.encode(text, true)?;
        let states = self.bert.encode(encoding.get_ids())?;
        let pooled = if self.pooling.pooling_mode_cls_token {
            states.row(0).to_owned()
        } else {
            states.sum_axis(Axis(0))
        };
        let weights = Array1::from(token_weights(text, &encoding)).insert_axis(Axis(0));
        let words = weights.dot(&self.bert.look_up(encoding.get_ids())?);
        let values = [scaled(pooled.to_vec(), 1.0), scaled(words.row(0).to_vec(), WORDS_LENGTH)].concat();
        if values.iter().all(|value| value.is_finite()) {
            Ok(values)
        } else {
            Err("its output is not finite".into())
        }
    }
}

/// The importance of each token's word, times its rarity. Special tokens, punctuation and stop words have none.
fn token_weights(text: &str, encoding: &Encoding) -> Vec<f32> {
    let weight = |word: &Option<u32>| {
        let (start, end) = encoding.word_to_chars((*word)?, 0)?;
        let word = text.get(start..end)?.to_lowercase();
        (word.contains(char::is_alphanumeric) && !is_stop_word(&word)).then(|| importance(Term::word(&word)))
    };
    let tokens = encoding.get_word_ids().iter().zip(encoding.get_ids());
    tokens.map(|(word, token)| weight(word).unwrap_or(0.0) * rarity(*token)).collect()
}

/// A vocabulary is in order of frequency, and by Zipf's law a token's information is the logarithm of its rank.
fn rarity(token: u32) -> f32 {
    /// BERT's vocabulary begins with about so many special tokens and single characters.
    const FIRST_WORD: u32 = 1990;
    (token.saturating_sub(FIRST_WORD).max(1) as f32 / 8.0).ln_1p()
}

fn scaled(mut values: Vec<f32>, length: f32) -> Vec<f32> {
    let own_length = values.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON);
    values.iter_mut().for_each(|value| *value *= length / own_length);
    values
}

fn read<T>(
    folder: &Path,
    file: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, Cause>,
) -> Result<T, ModelError> {
    let path = folder.join(file);
    let bytes = std::fs::read(&path).map_err(|error| ModelError::file(&path, error))?;
    parse(&bytes).map_err(|cause| ModelError::file(&path, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are ONNX Runtime's, on the export of the same model by Xenova.
    #[test]
    #[ignore = "needs all-MiniLM-L6-v2 from Hugging Face"]
    fn agrees_with_another_implementation() {
        let model = Model::load("sentence-transformers/all-MiniLM-L6-v2").unwrap();
        let values = model.encoder.values("This is an example sentence").unwrap();
        assert_eq!(values.len(), 2 * 384);
        for (value, expected) in values.iter().zip([0.06766, 0.0635, 0.04871, 0.0793, 0.03745, 0.00265]) {
            assert!((value - expected).abs() < 1e-4, "{value} is not {expected}");
        }
    }

    /// The expected values are from an implementation in NumPy. The text is long enough for ranges of distances.
    #[test]
    #[ignore = "needs all-mpnet-base-v2 from Hugging Face"]
    fn mpnet_agrees_with_another_implementation() {
        let text = "Please list every open pull request of this repository, and then send the oldest three to the \
            person who reviewed them last week.";
        let values =
            Model::load("sentence-transformers/all-mpnet-base-v2").unwrap().encoder.values(text).unwrap();
        for (value, expected) in values.iter().zip([0.01274, 0.03526, -0.02466, 0.01311, -0.08137]) {
            assert!((value - expected).abs() < 5e-4, "{value} is not {expected}");
        }
    }
}
