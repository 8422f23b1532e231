//! A launch's arguments against the kernel's parameters.

use inflight_kernels::Passed::{self, Address, Float, Integer, Unknown};
use inflight_report::{Location, Role};

use crate::module;

fn mismatch(head: &str, arguments: &[Passed]) -> Option<String> {
    let place = |_, label: &str| Location {
        file: "main.rs".into(),
        line: 1,
        column: 1,
        end: None,
        label: label.into(),
        role: Role::Primary,
    };
    Some(module(&format!("{head} {{}}")).mismatch("k", arguments, &place)?.message)
}

#[test]
fn number_size_and_kind_are_compared() {
    let cases: [(_, &[Passed], _); 5] = [
        ("int *p, int n", &[Address], "`k` takes 2 arguments, and gets 1"),
        ("const double x", &[Float { bytes: 4 }], "`k` takes a float of 64 bits for `x`, and gets a float of 32 bits"),
        ("float x", &[Integer { bytes: 4 }], "`k` takes a float of 32 bits for `x`, and gets an integer of 32 bits"),
        (
            "size_t n",
            &[Integer { bytes: 4 }],
            "`k` takes an integer of 64 bits for `n`, and gets an integer of 32 bits",
        ),
        ("unsigned int n", &[Address], "`k` takes an integer of 32 bits for `n`, and gets a pointer"),
    ];
    for (parameters, arguments, message) in cases {
        assert_eq!(mismatch(&format!("__global__ void k({parameters})"), arguments).as_deref(), Some(message));
    }
}

#[test]
fn what_works_or_depends_on_options_is_silent() {
    let cases: [(_, &[Passed]); 7] = [
        (
            "__global__ void k(int *p, int n, half h)",
            &[Integer { bytes: 8 }, Integer { bytes: 8 }, Integer { bytes: 2 }],
        ),
        ("__global__ void k(int *p, unsigned long long q)", &[Unknown, Address]),
        ("__global__ void k(int *p, MORE_PARAMETERS)", &[Address, Unknown, Unknown]),
        ("__global__ void k(void)", &[]),
        ("#define REAL float\n__global__ void k(REAL x)", &[Float { bytes: 8 }]),
        ("typedef float real; __global__ void k(real x)", &[Float { bytes: 8 }]),
        ("__global__ void k(int *p\n#ifdef MORE\n, int n\n#endif\n)", &[Address, Unknown]),
    ];
    for (head, arguments) in cases {
        assert_eq!(mismatch(head, arguments), None, "{head}");
    }
}
