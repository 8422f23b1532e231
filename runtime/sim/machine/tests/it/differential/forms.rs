//! Makes a kernel of each instruction form in `forms.txt`.

use super::values::Domain;
use super::{Batch, Case, THREADS};
use inflight_ptx::Type;

const FORMS_PER_BATCH: usize = 64;

pub fn batches() -> Vec<Batch> {
    forms().chunks(FORMS_PER_BATCH).map(batch).collect()
}

pub fn batch(forms: &[String]) -> Batch {
    let mut ptx = ".version 8.1\n.target sm_90\n.address_size 64\n".to_owned();
    let cases = forms.iter().enumerate().map(|(index, form)| case(form, format!("form{index}"), &mut ptx)).collect();
    Batch { ptx, cases }
}

pub fn forms() -> Vec<String> {
    let (mut sets, mut forms) = (Vec::new(), Vec::new());
    let text = include_str!("forms.txt").replace("\\\n  ", "");
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once(" = ") {
            Some(set) => sets.push(set),
            None => expand(&line.replace("<-", ":"), &sets, &mut forms),
        }
    }
    forms
}

fn expand(line: &str, sets: &[(&str, &str)], forms: &mut Vec<String>) {
    let used = sets.iter().filter(|(name, _)| line.contains(name));
    if let Some((name, choices)) = used.max_by_key(|(name, _)| name.len()) {
        choices.split(' ').for_each(|choice| expand(&line.replace(name, choice), sets, forms));
    } else if let Some((before, (choices, after))) =
        line.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    {
        choices.split(',').for_each(|choice| expand(&format!("{before}{choice}{after}"), sets, forms));
    } else {
        forms.push(line.to_owned());
    }
}

/// Appends the form's kernel to `ptx`.
fn case(form: &str, kernel: String, ptx: &mut String) -> Case {
    let [results, args, code] = form.splitn(3, " : ").collect::<Vec<_>>()[..] else { panic!("`{form}` is no form") };
    let name = format!("{results}: {code}");
    let [results, args] = [results, args].map(|names| names.split(' ').map(Domain::from_name).collect::<Vec<_>>());
    let loads: String = args.iter().enumerate().map(load).collect();
    let (clears, stores): (String, String) = results.iter().enumerate().map(store).unzip();
    let (input_row, output_row) = (8 * args.len(), 8 * results.len());
    *ptx += &format!(
        ".global .align 16 .b8 {kernel}_cells[{}];
        .visible .entry {kernel}(.param .u64 input_param, .param .u64 output_param) {{
            .shared .align 16 .b8 cells[{}];
            .local .align 16 .b8 cell[16];
            .reg .b64 input, output, global, shared, local;
            .reg .b32 thread, row, t;
            .reg .pred p;
            mov.u32 thread, %tid.x; mov.u32 row, %ctaid.x; mad.lo.u32 row, row, {THREADS}, thread;
            ld.param.u64 input, [input_param]; mad.wide.u32 input, row, {input_row}, input;
            ld.param.u64 output, [output_param]; mad.wide.u32 output, row, {output_row}, output;
            mov.u64 global, {kernel}_cells; mad.wide.u32 global, row, 16, global;
            mov.u64 shared, cells; mad.wide.u32 shared, thread, 16, shared;
            mov.u64 local, cell;
            {loads}{clears}
            {code}
            {stores}
            ret;
        }}\n",
        16 * 2048,
        16 * THREADS,
    );
    Case { name, kernel, args, results }
}

/// An 8-bit type takes a 16-bit register.
fn register_type(domain: &Domain) -> String {
    if domain.ty() == Type::Pred { "pred".to_owned() } else { format!("b{}", domain.ty().size().max(2) * 8) }
}

fn load((index, domain): (usize, &Domain)) -> String {
    let (name, ty, offset) = (["a", "b", "c", "d"][index], register_type(domain), 8 * index);
    match domain.ty() {
        Type::Pred => format!(".reg .pred {name}; ld.u32 t, [input+{offset}]; setp.ne.u32 {name}, t, 0;\n"),
        _ => format!(".reg .{ty} {name}; ld.{ty} {name}, [input+{offset}];\n"),
    }
}

/// The code before and after the form.
fn store((index, domain): (usize, &Domain)) -> (String, String) {
    let (name, ty, offset) = (["x", "y", "z", "w"][index], register_type(domain), 8 * index);
    let store = match domain.ty() {
        Type::Pred => format!("selp.u32 t, 1, 0, {name}; st.u32 [output+{offset}], t;\n"),
        _ => format!("st.{ty} [output+{offset}], {name};\n"),
    };
    (format!(".reg .{ty} {name}; mov.{ty} {name}, 0;\n"), store)
}
