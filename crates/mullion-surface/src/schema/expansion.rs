//! Refusing schemas whose references loop or multiply, and measuring what the others cost to validate.

use foldhash::{HashMap, HashSet};

use super::{
    keywords::{children, is_definitions},
    refs::{Address, Resolver},
};
use crate::json::Json;

/// The longest chain of subschemas and references that is followed.
const MAX_CHAIN: usize = 512;
/// The most bytes of a value that the errors of all its failed subschemas may hold between them.
pub(super) const MAX_ERROR_BYTES: usize = 1 << 21;
/// The keywords whose subschemas apply to the same value as their parent.
pub(super) const IN_PLACE: &[&str] =
    &["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];

/// Why a schema's references cannot be followed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ExpansionError {
    ReferenceCycle,
    TooDeep { limit: usize },
    Expands { limit: usize },
}

/// How the work of validating grows with the value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Complexity {
    whole: Size,
    /// The most alternatives that apply to one value.
    width: usize,
    /// The longest chain of subschemas that apply to one value.
    chain: usize,
    /// The length of the distinct descriptions that the schema reaches, which any form that loses nothing must hold.
    pub description_bytes: usize,
}

impl Complexity {
    /// The deepest value that fits the stack, if the schema follows values as deep as they go.
    pub fn max_depth(&self) -> Option<usize> {
        self.whole.recursive.then(|| (MAX_CHAIN / self.chain.max(1)).max(1))
    }

    /// Whether the errors of a value can be listed. A verdict is memoised, but errors are built anew,
    /// with a copy of the value, for each way down through the schema's alternatives.
    pub fn can_explain(&self, bytes: usize, depth: usize) -> bool {
        let ways = self.width.saturating_pow(depth.saturating_add(1).try_into().unwrap_or(u32::MAX));
        let ways = if self.whole.recursive { ways } else { ways.min(self.whole.subschemas) };
        ways <= 1 || ways.saturating_mul(bytes) <= MAX_ERROR_BYTES
    }
}

/// Checks that writing out every reference gives at most `limit` subschemas. A recursive type is
/// counted once, and is accepted as long as each recursion descends into the value.
pub(crate) fn check_expansion(root: &Json, limit: usize) -> Result<Complexity, ExpansionError> {
    let resolver = Resolver::new(root);
    let mut whole = Expansion::new(&resolver, limit, false);
    let size = whole.measure(root, 0)?;
    let descriptions: HashSet<_> = whole.reached.iter().filter_map(|it| it.text("description")).collect();
    let description_bytes = descriptions.into_iter().map(str::len).sum();
    let mut complexity = Complexity { whole: size, width: 1, chain: 1, description_bytes };
    let mut in_place = Expansion::new(&resolver, limit, true);
    for schema in whole.reached {
        let size = in_place.measure(schema, 0)?;
        (complexity.width, complexity.chain) =
            (complexity.width.max(size.leaves), complexity.chain.max(size.height));
    }
    Ok(complexity)
}

#[derive(Debug, Clone, Copy)]
struct Size {
    subschemas: usize,
    /// The subschemas that are followed no further, or that also have children which are not followed.
    leaves: usize,
    height: usize,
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

    fn measure(&mut self, schema: &'a Json, chain: usize) -> Result<Size, ExpansionError> {
        match self.sizes.get(&(schema as Address)) {
            Some(None) if self.in_place => return Err(ExpansionError::ReferenceCycle),
            Some(None | Some(Size { recursive: true, .. })) => {
                return Ok(Size { subschemas: 1, leaves: 1, height: 1, recursive: true });
            }
            Some(Some(size)) => return Ok(*size),
            None if chain > MAX_CHAIN => return Err(ExpansionError::TooDeep { limit: MAX_CHAIN }),
            None => {}
        }
        self.sizes.insert(schema, None);
        self.reached.push(schema);
        let (applied, others): (Vec<_>, Vec<_>) =
            children(schema).into_iter().partition(|(keyword, _)| self.follows(keyword));
        let next: Vec<_> =
            applied.into_iter().map(|(_, child)| child).chain(self.resolver.targets(schema)).collect();
        let is_leaf = next.is_empty() || others.iter().any(|(keyword, _)| !is_definitions(keyword));
        let mut size = Size { subschemas: 1, leaves: is_leaf.into(), height: 1, recursive: false };
        for child in next {
            let below = self.measure(child, chain + 1)?;
            size.subschemas = size.subschemas.saturating_add(below.subschemas);
            size.leaves = size.leaves.saturating_add(below.leaves);
            size.height = size.height.max(below.height + 1);
            size.recursive |= below.recursive;
        }
        if size.subschemas > self.limit {
            return Err(ExpansionError::Expands { limit: self.limit });
        }
        self.sizes.insert(schema, Some(size));
        Ok(size)
    }

    fn follows(&self, keyword: &str) -> bool {
        if self.in_place { IN_PLACE.contains(&keyword) } else { !is_definitions(keyword) }
    }
}
