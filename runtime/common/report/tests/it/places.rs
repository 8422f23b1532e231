//! From lines and columns to the text that they mark.

use inflight_report::{
    Role,
    outline::{Destination, Outline},
    source::SourceFile,
};

use crate::{place, project};

#[test]
fn columns_count_characters_whatever_the_file_starts_or_ends_lines_with() {
    for text in ["größe.send(x);", "\u{feff}größe.send(x);", "#!/bin/sh\r\n\t/* 面 */ größe.send(x);\r\n"] {
        let dir = project(text);
        let (file, place) = (SourceFile::new(text.into()), place(dir.path(), "send(x)", Role::Primary));
        let span = file.span(&place).unwrap();
        assert_eq!((&text[span.clone()], file.position(span.start)), ("send(x)", (place.line, place.column)));
    }
}

#[test]
fn a_statement_reaches_over_lines_and_stops_at_braces_and_arms() {
    let text = "\
fn f() {
    log(\"; {\"); // }
    stream
        .launch_builder(&f)
        .launch(config)?;
    match mode {
        A => first(),
        B => return,
    }
}";
    let dir = project(text);
    let outline =
        |code| Outline::around(&SourceFile::new(text.into()), &place(dir.path(), code, Role::Primary)).unwrap();
    assert_eq!(outline("launch_builder"), Outline { statement: 3..=5, block_ends: vec![10], leaves: false });
    assert_eq!(outline("first"), Outline { statement: 7..=7, block_ends: vec![9, 10], leaves: false });
    assert_eq!(outline("return"), Outline { statement: 8..=8, block_ends: vec![9, 10], leaves: true });
}

#[test]
fn a_calls_value_is_followed_to_its_name() {
    let named = |name: &str| Destination::Named(name.into());
    for (code, expected) in [
        ("let mut face = stream.alloc::<f32>(n + (1))?;", named("face")),
        ("let face: Slice<f32> = unsafe { self\n.stream\n.alloc(n) }.expect(\"(\");", named("face")),
        ("self.halo = Some(gpu::stream(a, b).alloc(n).map_err(|e| e.into())?);", named("self.halo")),
        ("Face { len: n, inbox: stream.alloc(n)? }", named("inbox")),
        ("let face = if n > 0 { stream.alloc(n)? } else { empty() };", named("face")),
        ("timed! { let r#box = CudaSlice::alloc(n)?; }", named("r#box")),
        ("let (a, mut b, c) = (other(1, 2)?, stream.alloc(n)?, 0);", named("b")),
        ("log(); Ok(unsafe { stream.alloc(n) }?)", Destination::Returned),
        ("let sum = reduce(1, &stream.alloc(n)?);", Destination::Unknown),
        ("let len = stream.alloc(n)?.len();", Destination::Unknown),
        ("let _ = stream.alloc(n);", Destination::Unknown),
    ] {
        let text = format!("fn f() {{ {code} }}");
        let place = place(project(&text).path(), "alloc", Role::Related);
        assert_eq!(Destination::of(&SourceFile::new(text), &place), expected, "{code}");
    }
}
