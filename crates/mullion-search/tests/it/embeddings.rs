//! Runs on a model with no layers, in which a text's vector is the mean of its words' vectors.

use std::fs;
use std::path::{Path, PathBuf};

use mullion_search::{Index, Model, ModelError, Query, search};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, json};
use tempfile::TempDir;

use crate::hiding::{WORDS, check_hiding};
use crate::{Actions, everything, index};

const PETS: &Actions = &[("feed_dog", ""), ("feed_cat", ""), ("boat", "")];
const MEANINGS: &[&[&str]] = &[&["cat", "kitten"], &["dog", "puppy"], &["feed"], &["boat"], &["find"]];

/// The words of a group share a vector, at right angles to every other group's.
fn model_folder(groups: &[&[&str]]) -> TempDir {
    let width = 2 * groups.len();
    let mut vocabulary = Map::from_iter([("?".to_owned(), json!(0))]);
    let mut table = vec![0.0_f32; width];
    for (number, group) in groups.iter().enumerate() {
        for &word in *group {
            vocabulary.insert(word.to_owned(), json!(vocabulary.len()));
            table.extend((0..groups.len()).flat_map(|at| if at == number { [1.0, -1.0] } else { [0.0; 2] }));
        }
    }
    let tensors = [
        ("word_embeddings.weight", vec![vocabulary.len(), width], table),
        ("position_embeddings.weight", vec![16, width], vec![0.0; 16 * width]),
        ("token_type_embeddings.weight", vec![1, width], vec![0.0; width]),
        ("LayerNorm.weight", vec![width], vec![1.0; width]),
        ("LayerNorm.bias", vec![width], vec![0.0; width]),
    ];
    let tensors = tensors.map(|(name, shape, values)| {
        (name, shape, values.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>())
    });
    let tensors = tensors.iter().map(|(name, shape, bytes)| {
        (format!("embeddings.{name}"), TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap())
    });
    let config = json!({
        "model_type": "bert", "vocab_size": vocabulary.len(), "type_vocab_size": 1, "hidden_size": width,
        "max_position_embeddings": 16, "intermediate_size": 1, "num_hidden_layers": 0,
        "num_attention_heads": 1, "hidden_act": "gelu", "layer_norm_eps": 1e-12,
    });
    let tokenizer = json!({
        "normalizer": { "type": "Lowercase" },
        "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "unk_token": "?", "vocab": vocabulary },
    });
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("model.safetensors"), safetensors::serialize(tensors, None).unwrap())
        .unwrap();
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
    folder
}

fn model(groups: &[&[&str]]) -> Model {
    Model::load(model_folder(groups)).unwrap()
}

fn embedded(model: &Model, cache: Option<&Path>) -> Index {
    let index = index(PETS);
    index.embed(model, cache).unwrap();
    index
}

fn find(text: &str, model: &Model, indexes: &[&Index]) -> Vec<(usize, usize)> {
    let mut query = Query::new(text).unwrap();
    query.embed(model).unwrap();
    let all: Vec<_> = indexes.iter().map(|index| everything(index)).collect();
    let scopes: Vec<_> = indexes.iter().copied().zip(&all).collect();
    search(&query, &scopes, 10).hits.iter().map(|hit| (hit.scope, hit.document)).collect()
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    list(cache.to_owned()).flat_map(list).collect()
}

#[test]
fn meaning_finds_what_words_do_not() {
    let (model, index) = (model(MEANINGS), index(PETS));
    assert_eq!(find("kitten", &model, &[&index]), []);
    index.embed(&model, None).unwrap();
    assert!(index.is_embedded());
    assert_eq!(find("kitten", &model, &[&index]), [(0, 1)]);
    assert_eq!(find(&"kitten ".repeat(200), &model, &[&index]), [(0, 1)]);
    assert_eq!(find("feed the kitten", &model, &[&index]), [(0, 1), (0, 0)]);
    assert_eq!(find("xylophone", &model, &[&index]), []);
    assert_eq!(find("", &model, &[&index]), []);
}

#[test]
fn an_index_without_vectors_still_competes() {
    let model = model(MEANINGS);
    let waiting = index(&[("feed_kitten", "")]);
    let hits = find("feed the kitten", &model, &[&embedded(&model, None), &waiting]);
    assert_eq!(hits, [(1, 0), (0, 1), (0, 0)]);
}

#[test]
fn a_hidden_document_has_no_effect() {
    let groups: Vec<&[&str]> = WORDS.chunks(2).collect();
    let model = model(&groups);
    let embed_some = |number: usize, index: &Index| {
        if number != 1 {
            index.embed(&model, None).unwrap();
        }
    };
    check_hiding(64, embed_some, |query| query.embed(&model).unwrap());
}

#[test]
fn models_are_never_mixed() {
    let (first, second) = (model(MEANINGS), model(&[&["find"], &["dog", "kitten"], &["cat"]]));
    let cache = TempDir::new().unwrap();
    let index = embedded(&first, Some(cache.path()));
    assert!(matches!(index.embed(&second, None), Err(ModelError::OtherModel)));
    assert_eq!(find("kitten", &second, &[&index]), []);
    assert_eq!(find("kitten", &second, &[&embedded(&second, Some(cache.path()))]), [(0, 0)]);
}

#[test]
fn the_cache_is_reused_and_mends_itself() {
    let (model, cache) = (model(MEANINGS), TempDir::new().unwrap());
    let check = || assert_eq!(find("puppy", &model, &[&embedded(&model, Some(cache.path()))]), [(0, 0)]);
    check();
    let files = entries(cache.path());
    let contents = || files.iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let sound = contents();
    assert_eq!(sound.len(), PETS.len());

    let long_ago = std::time::UNIX_EPOCH;
    fs::File::options().write(true).open(&files[0]).unwrap().set_modified(long_ago).unwrap();
    check();
    assert_eq!(fs::metadata(&files[0]).unwrap().modified().unwrap(), long_ago);

    fs::write(&files[0], "").unwrap();
    fs::write(&files[1], &sound[1][..sound[1].len() - 1]).unwrap();
    fs::write(&files[2], &sound[0]).unwrap();
    check();
    assert_eq!(contents(), sound);
}

#[test]
fn an_unusable_cache_is_harmless() {
    let (model, not_a_folder) = (model(MEANINGS), tempfile::NamedTempFile::new().unwrap());
    assert_eq!(find("puppy", &model, &[&embedded(&model, Some(not_a_folder.path()))]), [(0, 0)]);
}

#[test]
fn a_bad_model_names_the_file_and_the_cause() {
    for (file, content, cause) in [
        ("config.json", r#"{"model_type": "t5"}"#, "`t5`, expected `bert` or `mpnet`"),
        ("config.json", r#"{"model_type": "bert"}"#, "vocab_size"),
        ("tokenizer.json", "{", "EOF"),
        ("model.safetensors", "version https://git-lfs", "header"),
    ] {
        let folder = model_folder(MEANINGS);
        fs::write(folder.path().join(file), content).unwrap();
        let message = Model::load(&folder).unwrap_err().to_string();
        assert!(message.contains(file) && message.contains(cause), "{message}");
    }
}
