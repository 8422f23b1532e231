//! The standard library's functions, by the last two words of their paths.

use super::{Builtins, Iter, iter::Adapter};
use crate::{
    api::{self, Kind},
    flow::{
        paths::Paths,
        region::size_of,
        value::{Form, Region, Value},
    },
    ir::RecordTag,
    logic::{Cond, Operator},
    program::Ty,
    source::Span,
};

/// These stand for what they hold.
const WRAPPERS: [&str; 9] =
    ["Box", "Pin", "MaybeUninit", "CString", "String", "AtomicBool", "AtomicUsize", "AtomicU32", "AtomicU64"];
const LISTS: [&str; 4] = ["Vec", "VecDeque", "SmallVec", "LinkedList"];
const MAPS: [&str; 4] = ["HashMap", "BTreeMap", "FxHashMap", "IndexMap"];

impl Builtins<'_, '_> {
    pub(in crate::flow) fn builtin_function(
        &mut self,
        owner: &str,
        name: &str,
        types: &[Ty],
        arguments: &[Value],
        span: Span,
    ) -> Option<Value> {
        self.constructor(owner, name, arguments, span)
            .or_else(|| self.memory_function(owner, name, types, arguments, span))
            .or_else(|| self.conversion(owner, name, arguments, span))
            .or_else(|| self.thread_function(owner, name, arguments, span))
            .or_else(|| (owner == "iter").then(|| self.iterator_function(name, arguments, span))?)
    }

    /// The same for `Type::name`, where the type is known but has no such function of its own.
    pub(in crate::flow) fn builtin_member(
        &mut self,
        ty: &Ty,
        name: &str,
        types: &[Ty],
        arguments: &[Value],
        span: Span,
    ) -> Option<Value> {
        let owner = match ty {
            _ if name == "default" => return Some(self.default_of(ty, 4, span)),
            Ty::Shared(_) => "Arc",
            Ty::Sequence(_) => "Vec",
            Ty::Map(_) => "HashMap",
            Ty::Number(_) => "usize",
            Ty::Foreign(name) => name,
            // An alias of a wrapper stands for what it holds.
            Ty::Adt(..) | Ty::Option(_) if name == "new" && arguments.len() == 1 => "Box",
            _ => return None,
        };
        self.builtin_function(owner, name, types, arguments, span)
    }

    fn constructor(&mut self, owner: &str, name: &str, arguments: &[Value], span: Span) -> Option<Value> {
        let first = arguments.first().cloned().unwrap_or_default();
        let is_new = matches!(name, "new" | "with_capacity" | "default");
        Some(match (owner, name) {
            ("Arc" | "Rc", "new" | "from" | "pin") => self.machine.shared(first),
            ("Mutex" | "RwLock" | "RefCell" | "Cell" | "UnsafeCell", "new") => self.machine.variant("Lock", [first]),
            ("ManuallyDrop", "new") | ("Box", "leak" | "into_raw") => self.machine.leaked(first),
            ("LazyLock" | "Lazy" | "LazyCell", "new") => self.machine.call_value(first, Vec::new(), span),
            ("OnceLock" | "OnceCell", "new") => self.machine.none(),
            ("MaybeUninit", "uninit" | "zeroed") | ("mem", "zeroed") => self.machine.variant("Uninit", []),
            ("ptr", "null" | "null_mut") | ("", "null_mut") => Value::int(0),
            (_, "new" | "from" | "pin" | "new_unchecked") if WRAPPERS.contains(&owner) && arguments.len() == 1 => first,
            ("NonNull", "new") => self.machine.some(first),
            ("NonNull", "new_unchecked" | "from") => first,
            _ if is_new && LISTS.contains(&owner) => self.list(Vec::new()).into(),
            _ if is_new && MAPS.contains(&owner) => self.new_map(),
            (_, "from" | "from_iter") if MAPS.contains(&owner) || name == "from_iter" => {
                let (iterator, inner) = (self.iterator(first, span), Ty::Unknown.into());
                self.collect(&iterator, &if MAPS.contains(&owner) { Ty::Map(inner) } else { Ty::Sequence(inner) })
            }
            ("array", "from_fn") => {
                // The length is only in the type, so the first few elements stand for all.
                let indices = self.counting(Value::int(0), Some(Value::int(4)));
                let array = self.collect(
                    &Iter::Adapted(indices.into(), Adapter::Map, first, span).into(),
                    &Ty::Sequence(Ty::Unknown.into()),
                );
                if let Value::Object(list) = array {
                    self.blur(list);
                }
                array
            }
            (_, "default") => self.machine.lost(),
            ("LaunchConfig", "for_num_elems") => self.launch_config(&first),
            _ => return None,
        })
    }

    fn launch_config(&mut self, count: &Value) -> Value {
        let raised = self.machine.arithmetic(Operator::Add, count, &Value::int(1023));
        let blocks = self.machine.arithmetic(Operator::Div, &raised, &Value::int(1024));
        let [grid, block] =
            [blocks, Value::int(1024)].map(|x| self.machine.variant("", [x, Value::int(1), Value::int(1)]));
        let shape = RecordTag { name: "LaunchConfig".into(), ..RecordTag::default() };
        self.machine.record(
            shape,
            [("grid_dim".into(), grid), ("block_dim".into(), block), ("shared_mem_bytes".into(), Value::int(0))],
        )
    }

    fn memory_function(
        &mut self,
        owner: &str,
        name: &str,
        types: &[Ty],
        arguments: &[Value],
        span: Span,
    ) -> Option<Value> {
        let argument = |at: usize| arguments.get(at).cloned().unwrap_or_default();
        match (owner, name) {
            ("mem" | "", "drop") => self.machine.discard(argument(0), span),
            ("mem" | "", "forget") => {}
            ("ManuallyDrop", "drop") | ("ptr", "drop_in_place") => {
                drop(self.each_target(argument(0), &mut |this, cell, _| {
                    this.machine.drop_cell(cell, span);
                    Value::Unit
                }))
            }
            ("mem" | "ptr" | "", "swap") => self.swap(argument(0), argument(1)),
            ("mem" | "ptr" | "", "replace") => return Some(self.exchange(argument(0), argument(1))),
            ("mem" | "", "take") => {
                let ty = self
                    .machine
                    .narrowed(&self.machine.peeled(&argument(0)))
                    .alternatives()
                    .next()
                    .map(|(_, old)| self.machine.type_of(old));
                let empty = self.default_of(&ty.unwrap_or_default(), 4, span);
                return Some(self.exchange(argument(0), empty));
            }
            ("ManuallyDrop", "take" | "into_inner") | ("Box", "from_raw") => {
                return Some(self.each_target(argument(0), &mut |this, cell, _| this.machine.take(cell)));
            }
            (_, "size_of") => return Some(size_of(types.first().unwrap_or(&Ty::Unknown)).into()),
            (_, "size_of_val") => return Some(self.size_of_value(&argument(0))),
            ("slice" | "ptr" | "", _) if name.contains("from_raw_parts") => {
                let slice = self.slice_from(&argument(0), &argument(1));
                return Some(self.split(slice, &mut |this, slice| match slice {
                    Value::Memory(region) => {
                        this.machine.devices.unguarded.insert(region.buffer);
                        Region { is_mutable: name.ends_with("mut"), ..Region::clone(&region) }.into()
                    }
                    other => other,
                }));
            }
            ("ptr" | "", "copy" | "copy_nonoverlapping") => {
                self.touch_elements(&argument(0), &argument(2), false, span);
                self.touch_elements(&argument(1), &argument(2), true, span);
            }
            ("ptr", "read" | "read_volatile" | "read_unaligned") if matches!(argument(0), Value::Ref(..)) => {
                return Some(self.machine.read(argument(0)));
            }
            ("ptr", "write") if matches!(argument(0), Value::Ref(..)) => self.machine.write(argument(0), argument(1)),
            ("ptr", _) if name.starts_with("read") || name.starts_with("write") => {
                return Some(self.machine.call_method(argument(0), name, types, arguments.get(1..)?.to_vec(), span));
            }
            _ => return None,
        }
        Some(Value::Unit)
    }

    fn conversion(&mut self, owner: &str, name: &str, arguments: &[Value], span: Span) -> Option<Value> {
        let (first, rest) = arguments.split_first()?;
        let is_number =
            owner.starts_with(['u', 'i', 'f']) && (owner.ends_with("size") || owner.ends_with(char::is_numeric));
        Some(match (owner, name) {
            ("Vec", "try_from") if matches!(self.machine.type_of(first), Ty::Api(Kind::Slice, _)) => {
                let slice = self.machine.temporary(first.clone());
                self.machine.effects().apply_row(api::method(Kind::Slice, "try_into")?, &[], vec![slice], span)
            }
            ("Vec" | "VecDeque", "from") if matches!(first, Value::Ref(..) | Value::Memory(_)) => {
                self.machine.call_method(first.clone(), "to_vec", &[], Vec::new(), span)
            }
            ("Vec" | "VecDeque", "from")
            | (_, "black_box" | "identity" | "transmute" | "cast_slice" | "cast_slice_mut") => first.clone(),
            ("ptr", "from_ref" | "from_mut") => first.clone(),
            ("slice", "from_ref" | "from_mut") => {
                let list = self.list(vec![first.clone()]).into();
                self.machine.leaked(list)
            }
            (
                "ptr",
                "with_exposed_provenance"
                | "with_exposed_provenance_mut"
                | "without_provenance"
                | "without_provenance_mut",
            ) => match first {
                Value::Memory(region) => Region { form: Form::Pointer, ..Region::clone(region) }.into(),
                other => other.clone(),
            },
            (_, "from") if is_number && !owner.starts_with('f') => {
                self.machine.arithmetic(Operator::Add, first, &Value::int(0))
            }
            (_, "try_from") if is_number => self.machine.ok(first.clone()),
            ("From" | "Into", "from" | "into") => self.convert(first.clone(), span),
            ("cmp" | "", "min" | "max")
            | ("Arc" | "Rc" | "Clone", "clone")
            | ("Cell", "get" | "take")
            | ("Option" | "Result" | "Iterator" | "IntoIterator", _) => {
                let receiver = self.machine.temporary(first.clone());
                self.machine.call_method(receiver, name, &[], rest.to_vec(), span)
            }
            ("Arc" | "Rc", "get_mut" | "make_mut" | "as_ref" | "as_ptr") => {
                self.each_target(first.clone(), &mut |_, cell, _| Value::Ref(cell, true))
            }
            ("Arc" | "Rc", "try_unwrap" | "into_inner" | "unwrap_or_clone") => {
                self.each_target(first.clone(), &mut |this, cell, _| this.machine.take(cell))
            }
            ("Arc" | "Rc", "ptr_eq") | ("ptr", "eq") => self.machine.equal(first, rest.first()?).into(),
            ("Arc" | "Rc", _) => self.machine.lost(),
            _ => return None,
        })
    }

    /// `value.into()`. The target type is not known, so the value stays, unless the program converts its type.
    pub(super) fn convert(&mut self, value: Value, span: Span) -> Value {
        let (program, ty) = (self.machine.program, self.machine.type_of(&self.machine.peeled(&value)));
        if !matches!(ty, Ty::Adt(..) | Ty::Api(..)) {
            return value;
        }
        let mut conversions = program.functions_named("from", self.machine.viewers()[0]);
        conversions.retain(|id| program.signature(*id).parameters.first().is_some_and(|it| it.peeled().is_like(&ty)));
        match conversions[..] {
            [] => value,
            [only] => self.machine.call_function(only, Vec::new(), vec![value], span),
            _ => self.machine.lost(),
        }
    }

    fn default_of(&mut self, ty: &Ty, depth: usize, span: Span) -> Value {
        match ty {
            Ty::Number(_) => Value::int(0),
            Ty::Bool => Cond::NEVER.into(),
            Ty::Option(_) => self.machine.none(),
            Ty::Sequence(_) => self.list(Vec::new()).into(),
            Ty::Map(_) => self.new_map(),
            Ty::Adt(..) if !self.machine.methods(ty, "default").is_empty() => {
                self.machine.call_member(ty, "default", &[], Vec::new(), span)
            }
            Ty::Adt(adt, arguments) if depth > 0 && self.machine.program[*adt].syntax.variant("").is_some() => {
                let (program, mut fields) = (self.machine.program, Vec::new());
                for (name, _) in program[*adt].syntax.variants.iter().flat_map(|variant| &variant.fields) {
                    let ty = program.field_type(*adt, arguments, "", name).unwrap_or_default();
                    // An array has its length, which the type here does not keep.
                    let is_array =
                        matches!(&ty, Ty::Sequence(element) if matches!(**element, Ty::Option(_) | Ty::Bool));
                    fields.push((
                        *name,
                        if is_array { self.machine.lost() } else { self.default_of(&ty, depth - 1, span) },
                    ));
                }
                self.machine.record(RecordTag { adt: Some(*adt), ..RecordTag::default() }, fields)
            }
            _ => self.machine.lost(),
        }
    }
}
