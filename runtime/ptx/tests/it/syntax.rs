//! What the parser makes of the sample.

use inflight_ptx::Operand::{Address, F64, Int, Label, List, Not, Pair, Register, Sink, Special, Vector};
use inflight_ptx::{Body, Guard, Module, Operand, Space, Symbol, Type, parse};

use crate::SAMPLE;

fn sample() -> Module {
    parse(SAMPLE).unwrap()
}

fn body() -> Body {
    sample().kernel("kernel").unwrap().body.clone().unwrap()
}

#[test]
fn a_declaration_and_its_definition_are_one_function() {
    let module = sample();
    let functions: Vec<_> =
        module.functions.iter().map(|function| (&*function.name, function.body.is_some())).collect();
    assert_eq!(functions, [("vprintf", false), ("add", true), ("kernel", true)]);
    assert_eq!((module.version, &*module.target), ((8, 1), "sm_90"));
    assert!(module.kernel("add").is_none());
}

#[test]
fn parameters_are_aligned() {
    let module = sample();
    let kernel = module.kernel("kernel").unwrap();
    assert_eq!(kernel.params.iter().map(|param| param.offset).collect::<Vec<_>>(), [0, 16, 48]);
    assert_eq!((kernel.params_size(), kernel.max_threads), (56, Some([64, 2, 1])));
}

#[test]
fn initializers_become_bytes_and_relocations() {
    let [counter, weights, table, packed, dynamic] = &sample().variables[..] else { panic!("there are five") };
    assert!(counter.is_managed && counter.initial == [7, 0, 0, 0]);
    assert_eq!(weights.initial, [1f32, 2.0, 0.0, -0.5, 0.0, 0.0].map(f32::to_le_bytes).concat());
    let relocations = |variable: &inflight_ptx::Variable| -> Vec<_> {
        variable.relocations.iter().map(|entry| (entry.offset, entry.symbol, entry.addend, entry.shift)).collect()
    };
    assert_eq!(relocations(table), [(0, Symbol::Function(1), 0, 0), (8, Symbol::Module(1), 4, 0)]);
    assert_eq!((table.size, table.initial[16]), (24, 0x41));
    assert_eq!(relocations(packed), [(0, Symbol::Module(0), 0, 0), (1, Symbol::Module(0), 0, 8)]);
    assert_eq!((dynamic.space, dynamic.size, dynamic.align, dynamic.is_extern), (Space::Shared, 0, 16, true));
}

#[test]
fn operands_are_resolved() {
    let code = body().instructions;
    let pair = Box::new(Operand::Symbol(Symbol::Param(1), 0));
    assert_eq!(code[0].operands, [Register(0), Special("%tid.x".into())]);
    assert_eq!(code[1].operands, [Vector(vec![Register(1), Register(2)]), Address(pair, -8)]);
    assert_eq!(code[2].operands, [Pair(Box::new([Register(3), Sink])), Register(2), F64(1.0), Not(4)]);
    assert_eq!(code[3].guard, Some(Guard { register: 3, negated: true }));
    assert_eq!(code[7].operands[1], List(vec![Label(2), Label(code.len())]));
}

#[test]
fn a_block_has_its_own_registers_and_labels() {
    let code = body().instructions;
    assert_eq!(code[4].operands[2], List(vec![Register(5), Int(32)]));
    assert_eq!([&code[3].operands[0], &code[6].operands[0]], [&Label(2), &Label(4)]);
    assert_eq!(code[7].operands[0], Register(0));
}

#[test]
fn a_name_gives_its_modifiers() {
    let store = &body().instructions[8];
    assert_eq!((store.opcode(), store.space(), store.vector_len()), ("st", Some(Space::Shared), 2));
    assert_eq!(store.types().collect::<Vec<_>>(), [Type::B32]);
}

#[test]
fn inlined_code_leads_to_its_caller() {
    let body = body();
    let inlined = body.locations[body.instructions[1].location.unwrap()];
    let caller = body.locations[inlined.inlined_at.unwrap()];
    assert_eq!([(inlined.file, inlined.line), (caller.file, caller.line)], [(2, 3), (1, 10)]);
    assert_eq!(sample().files[&1], r"C:\café\kernel.cu");
}

#[test]
fn line_ends_marks_and_trailing_bytes_change_nothing() {
    let saved = format!("\u{feff}{}\0 left over", SAMPLE.replace('\n', "\r\n"));
    assert_eq!(format!("{:?}", parse(&saved).unwrap()), format!("{:?}", sample()));
}

#[test]
fn one_kernel_parses_without_the_others() {
    let text = r#".version 8.0 .global .u32 table[2] = {1, 2};
        .visible .entry broken() { { /* } */ .pragma "}"; // }
            ? ? } }
        .func helper() { ret; }
        .visible .entry wanted(.param .u64 p) { call helper; ret; }
        .section .debug_str { name: .b8 0 }"#;
    let outline = inflight_ptx::Outline::new(text.into());
    let module = outline.parse_only("wanted").unwrap();
    assert_eq!(module.functions.iter().map(|function| &*function.name).collect::<Vec<_>>(), ["helper", "wanted"]);
    assert_eq!(module.variables[0].initial, [1, 0, 0, 0, 2, 0, 0, 0]);
    assert!(outline.parse_only("broken").is_err() && outline.shared_len() < text.len() / 2);
}
