//! The imports among a crate's files. A name counts as an import of the file that defines it,
//! through any re-exports. Unit tests are left out.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit, Meta, UseTree};

use crate::imports::Imports;

/// A path such as `crate::wire::Format`, in its parts.
type Name = Vec<String>;

/// Ends a search through glob imports that lead to each other.
const MAX_DEPTH: usize = 8;

pub fn imports(source: &Path) -> Imports {
    let mut modules = Modules::default();
    modules.read_file(Vec::new(), &source.join("lib.rs"));
    let mut imports = Imports::default();
    for (path, module) in &modules.0 {
        let named = module.mentions.iter().filter_map(|name| modules.resolve(path, name, false, 0));
        let globbed = module.globs.iter().filter_map(|name| modules.resolve(path, name, true, 0));
        for found in named.filter(|found| found.is_item).chain(globbed) {
            let [from, to] = [module, &modules.0[&found.module]]
                .map(|module| module.file.strip_prefix(source).unwrap());
            imports.add(from, to);
        }
    }
    imports
}

#[derive(Default)]
struct Modules(HashMap<Name, Module>);

#[derive(Default)]
struct Module {
    file: PathBuf,
    defined: HashSet<String>,
    /// What each name that a `use` brings in stands for.
    used: HashMap<String, Name>,
    globs: Vec<Name>,
    mentions: Vec<Name>,
}

/// A module, or an item that it defines.
struct Found {
    module: Name,
    is_item: bool,
}

impl Modules {
    fn read_file(&mut self, path: Name, file: &Path) {
        let text = fs::read_to_string(file).unwrap_or_else(|it| panic!("{}: {it}", file.display()));
        let owns_directory = file.ends_with("lib.rs") || file.ends_with("mod.rs");
        let below = if owns_directory { file.with_file_name("") } else { file.with_extension("") };
        self.read_items(path, file, &below, &syn::parse_file(&text).unwrap().items);
    }

    /// `below` is the directory of the module's own modules.
    fn read_items(&mut self, path: Name, file: &Path, below: &Path, items: &[Item]) {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items {
            let Item::Mod(child) = item else {
                module.defined.extend(defined_name(item));
                module.visit_item(item);
                continue;
            };
            let name = child.ident.to_string();
            let (place, child_path) = (below.join(&name), [&path[..], &[name]].concat());
            match (&child.content, path_attribute(child)) {
                _ if child.attrs.iter().any(is_for_tests) => {}
                (Some((_, items)), _) => self.read_items(child_path, file, &place, items),
                (None, Some(given)) => self.read_file(child_path, &file.with_file_name(given)),
                (None, None) if place.with_extension("rs").is_file() => {
                    self.read_file(child_path, &place.with_extension("rs"));
                }
                (None, None) => self.read_file(child_path, &place.join("mod.rs")),
            }
        }
        self.0.insert(path, module);
    }

    /// What `name` means in the module `at`, unless it is another crate's. A function may share its
    /// module's name, and `wants_module` says which is meant.
    fn resolve(
        &self,
        at: &Name,
        name: &[String],
        wants_module: bool,
        depth: usize,
    ) -> Option<Found> {
        let mut found = Found { module: at.clone(), is_item: false };
        for (index, part) in name.iter().enumerate() {
            match part.as_str() {
                _ if found.is_item => break,
                "crate" => found.module.clear(),
                "super" => _ = found.module.pop(),
                "self" => {}
                _ => {
                    let wants_module = wants_module || index + 1 < name.len();
                    found = self.look_in(&found.module, part, wants_module, depth)?;
                }
            }
        }
        Some(found)
    }

    fn look_in(&self, at: &Name, part: &str, wants_module: bool, depth: usize) -> Option<Found> {
        let module = self.0.get(at).filter(|_| depth < MAX_DEPTH)?;
        let child = [&at[..], &[part.to_owned()]].concat();
        let child = self.0.contains_key(&child).then_some(Found { module: child, is_item: false });
        if wants_module && child.is_some() {
            return child;
        }
        if module.defined.contains(part) {
            return Some(Found { module: at.clone(), is_item: true });
        }
        if let Some(name) = module.used.get(part) {
            return self.resolve(at, name, wants_module, depth + 1);
        }
        let in_glob = |glob: &Name| {
            let from = self.resolve(at, glob, true, depth + 1).filter(|found| !found.is_item)?;
            self.look_in(&from.module, part, wants_module, depth + 1)
        };
        child.or_else(|| module.globs.iter().find_map(in_glob))
    }
}

impl Module {
    fn add_use(&mut self, mut name: Name, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(path) => {
                name.push(path.ident.to_string());
                return self.add_use(name, &path.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(name.clone(), tree));
            }
            UseTree::Glob(_) => return self.globs.push(name),
            UseTree::Name(plain) => (&plain.ident, None),
            UseTree::Rename(renamed) => (&renamed.ident, Some(renamed.rename.to_string())),
        };
        name.extend((last != "self").then(|| last.to_string()));
        self.used.insert(alias.unwrap_or_else(|| name[name.len() - 1].clone()), name.clone());
        self.mentions.push(name);
    }

    /// A macro's arguments have no syntax tree, so its names are words with `::` between them.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut name, mut colons) = (Name::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(word) if colons == 2 => name.push(word.to_string()),
                TokenTree::Ident(word) => {
                    self.mentions.push(std::mem::replace(&mut name, vec![word.to_string()]));
                }
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                _ => {}
            }
            colons = 0;
        }
        self.mentions.push(name);
    }
}

impl Visit<'_> for Module {
    fn visit_use_tree(&mut self, tree: &UseTree) {
        self.add_use(Name::new(), tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }
}

fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Macro(it) => it.ident.as_ref()?,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn is_for_tests(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::List(it) if it.path.is_ident("cfg") && it.tokens.to_string() == "test")
}

fn path_attribute(module: &ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}
