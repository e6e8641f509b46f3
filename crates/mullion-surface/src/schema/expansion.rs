//! Refusing schemas whose references loop on the spot or multiply without end.

use foldhash::HashMap;

use super::{
    children,
    refs::{Address, Resolver},
    stores,
};
use crate::{DefinitionError, json::Json};

/// The longest chain of subschemas and references that is followed.
const MAX_CHAIN: usize = 512;

/// Checks that writing out every reference gives at most `limit` subschemas. A recursive type is
/// counted once, and is sound as long as each turn descends into the value.
pub(crate) fn check_expansion(root: &Json, limit: usize) -> Result<(), DefinitionError> {
    let resolver = Resolver::new(root);
    let mut whole = Expansion::new(&resolver, limit, false);
    whole.measure(root, 0)?;
    let mut in_place = Expansion::new(&resolver, limit, true);
    whole.reached.into_iter().try_for_each(|schema| in_place.measure(schema, 0).map(drop))
}

#[derive(Clone, Copy)]
struct Size {
    subschemas: usize,
    recursive: bool,
}

struct Expansion<'a> {
    resolver: &'a Resolver<'a>,
    limit: usize,
    /// Follow only the keywords that apply to the same value as their parent.
    in_place: bool,
    /// `None` while a subschema is being measured.
    sizes: HashMap<Address, Option<Size>>,
    reached: Vec<&'a Json>,
}

impl<'a> Expansion<'a> {
    fn new(resolver: &'a Resolver<'a>, limit: usize, in_place: bool) -> Self {
        Self { resolver, limit, in_place, sizes: HashMap::default(), reached: Vec::new() }
    }

    fn measure(&mut self, schema: &'a Json, chain: usize) -> Result<Size, DefinitionError> {
        match self.sizes.get(&(schema as Address)) {
            Some(None) if self.in_place => return Err(DefinitionError::ReferenceCycle),
            Some(None | Some(Size { recursive: true, .. })) => {
                return Ok(Size { subschemas: 1, recursive: true });
            }
            Some(Some(size)) => return Ok(*size),
            None if chain > MAX_CHAIN => return Err(DefinitionError::TooDeep { limit: MAX_CHAIN }),
            None => {}
        }
        self.sizes.insert(schema, None);
        self.reached.push(schema);
        let applied = children(schema).into_iter().filter(|(keyword, _)| self.follows(keyword));
        let next: Vec<_> = applied.map(|(_, child)| child).chain(self.resolver.targets(schema)).collect();
        let mut size = Size { subschemas: 1, recursive: false };
        for child in next {
            let below = self.measure(child, chain + 1)?;
            size.subschemas = size.subschemas.saturating_add(below.subschemas);
            size.recursive |= below.recursive;
        }
        if size.subschemas > self.limit {
            return Err(DefinitionError::Expands { limit: self.limit });
        }
        self.sizes.insert(schema, Some(size));
        Ok(size)
    }

    fn follows(&self, keyword: &str) -> bool {
        const IN_PLACE: &[&str] =
            &["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];
        if self.in_place { IN_PLACE.contains(&keyword) } else { !stores(keyword) }
    }
}
