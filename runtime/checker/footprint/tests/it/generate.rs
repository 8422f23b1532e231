//! Random kernels: guards and loops around stores whose indices are random integer expressions.

use fastrand::Rng;

/// No index is further than this from `MIDDLE`.
const REACH: i64 = 9_000;
const MIDDLE: i64 = 10_000;

/// Names, and the largest magnitude that each can have.
const LEAVES: [(&str, i64); 10] = [
    ("X", 256),
    ("X", 256),
    ("X", 256),
    ("Y", 6),
    ("Z", 4),
    ("(int)threadIdx.x", 64),
    ("(int)blockIdx.x", 4),
    ("a", 40),
    ("b", 12),
    ("c", 5),
];

struct Generator {
    rng: Rng,
    loops: usize,
}

/// `count` kernels, with the macros of `kernels.cu`.
pub fn kernels(seed: u64, count: usize) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), loops: 0 };
    let macros = include_str!("kernels.cu").split_once("\nKERNEL(").unwrap().0;
    let kernels = (0..count).map(|index| format!("\nKERNEL(k{seed}_{index}) {{ {} }}", generator.statement(3)));
    macros.to_owned() + &kernels.collect::<String>()
}

impl Generator {
    fn statement(&mut self, depth: u32) -> String {
        match if depth == 0 { 0 } else { self.rng.u8(..8) } {
            0 => format!("out[{MIDDLE} + {}] = in[{MIDDLE} + {}];", self.value(3).0, self.value(2).0),
            1 => format!("{} {}", self.statement(depth - 1), self.statement(depth - 1)),
            2 | 3 => format!("if ({}) {{ {} }}", self.condition(2), self.statement(depth - 1)),
            4 => {
                let (yes, no) = (self.statement(depth - 1), self.statement(depth - 1));
                format!("if ({}) {{ {yes} }} else {{ {no} }}", self.condition(1))
            }
            5 => {
                let leave = if self.loops == 0 { "return" } else { self.pick(&["return", "break", "continue"]) };
                format!("if ({}) {leave}; {}", self.condition(1), self.statement(depth - 1))
            }
            _ if self.loops == 2 => self.statement(0),
            _ => self.repeat(depth),
        }
    }

    fn repeat(&mut self, depth: u32) -> String {
        let head = self.pick(&[
            "int i = 0; i < b; i++",
            "int i = c; i <= b; i += 3",
            "int i = b; i > 0; i--",
            "int i = X; i < a; i += THREADS",
            "int i = threadIdx.x; i < a; i += blockDim.x",
            "int i = X % 4; i < b; i += c",
            "int i = a; i > 0; i >>= 1",
        ]);
        let name = format!("int n{} = i;", self.loops);
        self.loops += 1;
        let body = self.statement(depth - 1);
        self.loops -= 1;
        format!("for ({head}) {{ {name} {body} }}")
    }

    fn condition(&mut self, depth: u32) -> String {
        if depth > 0 && self.rng.u8(..3) == 0 {
            return format!("({} {} {})", self.condition(depth - 1), self.pick(&["&&", "||"]), self.condition(0));
        }
        if self.rng.u8(..12) == 0 {
            return "in[X] > 2".to_owned();
        }
        let cast = self.pick(&["", "", "", "(unsigned)", "(long long)", "(size_t)"]);
        format!("{cast}{} {} {}", self.value(2).0, self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]), self.value(1).0)
    }

    fn value(&mut self, depth: u32) -> (String, i64) {
        if depth == 0 || self.rng.u8(..5) == 0 {
            return self.leaf();
        }
        let ((x, x_max), (y, y_max)) = (self.value(depth - 1), self.value(depth - 1));
        let divisor = self.pick(&["a", "b", "c", "2", "3", "16", "10"]);
        let value = match self.rng.u8(..16) {
            0..4 => (format!("({x} + {y})"), x_max + y_max),
            4..6 => (format!("({x} - {y})"), x_max + y_max),
            6..9 => (format!("({x} * {y})"), x_max * y_max),
            9 => (format!("({x} / {divisor})"), x_max),
            10 => (format!("({x} % {divisor})"), x_max),
            11 => (format!("{}({x}, {y})", self.pick(&["min", "max"])), x_max.max(y_max)),
            12 => (format!("({x} {})", self.pick(&[">> 1", ">> c", "& 7", "& ~3", "^ 1", "| 2"])), x_max + 8),
            13 => (format!("(int)({}){x}", self.pick(&["unsigned char", "signed char", "short"])), x_max + 256),
            14 => (format!("abs({x})"), x_max),
            _ => (format!("({} ? {x} : {y})", self.condition(0)), x_max.max(y_max)),
        };
        if value.1 > REACH { (x, x_max) } else { value }
    }

    fn leaf(&mut self) -> (String, i64) {
        match self.rng.u8(..6) {
            0 => (self.rng.u8(..20).to_string(), 20),
            1 | 2 if self.loops > 0 => (format!("n{}", self.rng.usize(..self.loops)), 40),
            _ => self.rng.choice(LEAVES).map(|(name, max)| (name.to_owned(), max)).unwrap(),
        }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.rng.choice(choices).unwrap()
    }
}
