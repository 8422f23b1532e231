//! The rows of each family, built at first use, and the notation that they are written in.

use std::{collections::HashMap, sync::OnceLock};

use crate::{Action, Api, Blocking, On, Parameter, Row, tables};

pub(crate) struct Table {
    api: Api,
    /// The section that the next rows cite.
    pub section: &'static str,
    rows: Vec<Row>,
    by_name: HashMap<String, usize>,
    patterns: Vec<Row>,
}

/// Writes rows as `"names" (parameters) => what the row says;`, in which each parameter is an [`Arg`](crate::Arg).
///
/// `$add` is given the table, the names, the parameters and the rest as a function, and adds the forms of its family.
macro_rules! rows {
    (
        $add:path, $table:ident, |$row:ident|
        $($names:tt ($($parameter:ident $(: $float:ident)?),*) => $body:expr;)*
    ) => {$(
        $add(
            $table,
            $names,
            &[$($crate::Parameter { name: stringify!($parameter), float: None $(.or(Some(stringify!($float))))? }),*],
            |$row| {
                #[allow(unused_variables)]
                let [$($parameter),*] = std::array::from_fn($crate::Arg);
                $body;
            },
        );
    )*};
}
pub(crate) use rows as declare;

/// The names in a list, in which `a{b,c}` is short for `ab ac`.
pub(crate) fn expand(names: &str) -> Vec<String> {
    let one = |name: &str| match name.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?))) {
        Some((head, (choices, tail))) => {
            choices.split(',').flat_map(|it| expand(&format!("{head}{it}{tail}"))).collect()
        }
        None => vec![name.to_owned()],
    };
    names.split_whitespace().flat_map(one).collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(head)
        .is_some_and(|rest| (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|it| matches(tail, it))))
}

impl Table {
    fn of(api: Api) -> &'static Self {
        static TABLES: [OnceLock<Table>; Api::ALL.len()] = [const { OnceLock::new() }; Api::ALL.len()];
        TABLES[api as usize].get_or_init(|| {
            let mut table = Self { api, section: "", rows: Vec::new(), by_name: HashMap::new(), patterns: Vec::new() };
            tables::fill(api, &mut table);
            table
        })
    }

    /// A row that says nothing yet.
    pub fn blank(&self, name: String, parameters: Option<&[Parameter]>) -> Row {
        Row {
            name,
            api: self.api,
            section: self.section,
            parameters: parameters.map(<[_]>::to_vec),
            action: Action::Nothing,
            on: On::Host,
            operands: Vec::new(),
            blocking: Blocking::Never,
            has_wide_counts: !matches!(self.api, Api::Blas | Api::Fft | Api::Mpi),
            is_optional: false,
            gap: None,
        }
    }

    pub fn push(&mut self, row: Row) {
        if row.name.contains('*') {
            return self.patterns.push(row);
        }
        self.by_name.insert(row.name.clone(), self.rows.len());
        self.rows.push(row);
    }

    pub fn add(&mut self, names: &str, parameters: &[Parameter], describe: fn(&mut Row)) {
        for name in expand(names) {
            let mut row = self.blank(name, Some(parameters));
            describe(&mut row);
            self.push(row);
        }
    }

    /// Adds functions whose parameters play no part. Of two patterns, the earlier counts.
    pub fn state(&mut self, action: Action, names: &str) {
        for name in expand(names) {
            self.push(Row { action: action.clone(), ..self.blank(name, None) });
        }
    }

    fn named(&self, name: &str) -> Option<&Row> {
        self.by_name.get(name).map(|&index| &self.rows[index])
    }
}

/// The rows of a family, without the patterns.
pub fn rows(api: Api) -> &'static [Row] {
    &Table::of(api).rows
}

/// The row of the function that a library exports under this name.
pub fn find(name: &str) -> Option<&'static Row> {
    let table = Table::of(Api::of(name)?);
    table.named(name).or_else(|| table.patterns.iter().find(|row| matches(&row.name, name)))
}

/// The row of a function by the name that source code has for it, which may lack the version that a header adds.
pub fn find_declared(name: &str) -> Option<&'static Row> {
    let table = Table::of(Api::of(name)?);
    let versioned = match name.strip_suffix("_64") {
        Some(routine) => format!("{routine}_v2_64"),
        None => format!("{name}_v2"),
    };
    table.named(name).or_else(|| table.named(&versioned)).or_else(|| find(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_has_one_row_in_its_own_family_with_a_source() {
        for api in Api::ALL {
            let table = Table::of(api);
            for row in &table.rows {
                assert!(std::ptr::eq(find(&row.name).unwrap(), row), "`{}` has another row", row.name);
                assert!(!row.section.is_empty(), "`{}` cites nothing", row.name);
                assert!(row.action != Action::Unmodelled || row.gap.is_some(), "`{}` gives no reason", row.name);
            }
        }
    }

    #[test]
    fn names_expand_and_patterns_match() {
        assert_eq!(expand("a{b,c}{,_v2} d"), ["ab", "ab_v2", "ac", "ac_v2", "d"]);
        assert!(matches("cuGraph*Get*", "cuGraphNodeGetType") && !matches("cuGraph*Get", "cuGraphNodeGetType"));
        assert_eq!(find_declared("cuMemcpyHtoD").unwrap().name, "cuMemcpyHtoD_v2");
        assert_eq!(find_declared("cublasSaxpy_64").unwrap().name, "cublasSaxpy_v2_64");
        assert!(find("cube").is_none() && find("cuNoSuchFunction").is_none());
    }
}
