//! A summary in words, for `check --summary`.

use super::{Guard, Number, Party, Query, Size, Summary, Term, TermId, Use};
use crate::{
    api::Work,
    logic::Symbols,
    program::{FunctionId, Program},
    source::Span,
};

struct Printer<'s> {
    summary: &'s Summary,
    program: &'s Program<'s>,
    function: FunctionId,
}

impl Summary {
    /// One line for each thing that it says.
    pub fn lines(&self, program: &Program, function: FunctionId) -> Vec<String> {
        let it = Printer { summary: self, program, function };
        let exposed = self.exposed.iter().map(|access| it.access(access));
        let waits = self.waits.iter().map(|wait| {
            let (party, when) = (it.party(wait.party), it.when(wait.guard));
            match &wait.assumed {
                Some((place, _)) => format!("is taken to wait for {party}{when}, at {}", it.place(*place)),
                None => format!("waits for {party}{when}"),
            }
        });
        let edges = self.edges.iter().map(|edge| {
            let is_partial = self.in_flight[edge.place..].iter().any(|access| access.on == Some(edge.awaited));
            let part = if is_partial { "the earlier work of " } else { "" };
            format!("orders {} after {part}{}{}", it.party(edge.waiter), it.party(edge.awaited), it.when(edge.guard))
        });
        let in_flight = self.in_flight.iter().map(|access| format!("leaves in flight: {}", it.access(access)));
        let stores = self.stores.iter().map(|store| format!("changes {}", it.term(store.place)));
        let links = self.links.iter().map(|link| {
            let offset = link.offset().filter(|offset| *offset != Number::default());
            let offset = offset.map(|offset| format!(" from byte {}", it.number(&offset))).unwrap_or_default();
            format!("sets {} to {}{offset}{}", it.term(link.place), it.term(link.input), it.when(link.guard))
        });
        let drops = self.drops.iter().map(|dropped| {
            format!("drops {}{}, at {}", it.term(dropped.term), it.when(dropped.guard), it.place(dropped.span))
        });
        let latent = self.latent.iter().map(|latent| {
            format!("has a {}{}, at {}", latent.race.rule, it.when(latent.guard), it.place(latent.race.later.chain[0]))
        });
        let tracking = self.stops_tracking.then(|| "turns event tracking off".to_owned());
        let exposed = tracking.into_iter().chain(exposed);
        exposed
            .chain(waits)
            .chain(edges)
            .chain(in_flight)
            .chain(stores)
            .chain(links)
            .chain(drops)
            .chain(latent)
            .collect()
    }
}

impl Printer<'_> {
    fn term(&self, term: TermId) -> String {
        match &self.summary.terms[term] {
            Term::Parameter(at) => match &self.program.signature(self.function).names[*at] {
                name if name.is_empty() => format!("argument{at}"),
                name => name.to_string(),
            },
            Term::Static(id) => self.program[*id].name.to_string(),
            Term::CStatic(variable) => variable.name.to_string(),
            Term::Result => "result".into(),
            Term::Stored(place) => format!("new({})", self.term(*place)),
            Term::Field(base, name, _) => format!("{}.{name}", self.term(*base)),
            Term::Element(base, index, _) => format!("{}[{}]", self.term(*base), self.number(index)),
            Term::Length(base) => format!("{}.len()", self.term(*base)),
            Term::Computed(operator, a, b) => {
                format!("{}({}, {})", format!("{operator:?}").to_lowercase(), self.number(a), self.number(b))
            }
            Term::Global(name) => (*name).into(),
            Term::ElementSize => "size_of(element)".into(),
            Term::Unknown => "?".into(),
        }
    }

    fn number(&self, Number { constant, sum }: &Number) -> String {
        let products = sum.iter().flat_map(|&sum| &self.summary.sums[sum]).map(|(factors, coefficient)| {
            let factors = factors.iter().map(|factor| self.term(*factor));
            (*coefficient != 1)
                .then(|| coefficient.to_string())
                .into_iter()
                .chain(factors)
                .collect::<Vec<_>>()
                .join(" * ")
        });
        let mut parts: Vec<_> = products.collect();
        parts.extend((*constant != 0 || parts.is_empty()).then(|| constant.to_string()));
        parts.join(" + ")
    }

    fn party(&self, party: Party) -> String {
        match party {
            Party::Term(term) => return self.term(term),
            Party::Legacy(_) => "the legacy stream",
            Party::PerThread => "the per-thread stream",
            Party::Windows => "one-sided MPI calls",
            Party::SomeStream => "some stream",
            Party::NewRequest { .. } => "a new request",
            Party::AllStreams => "all streams",
            Party::AllRequests => "all requests",
        }
        .into()
    }

    fn when(&self, guard: Guard) -> String {
        if guard == Guard::Always { String::new() } else { format!(" if {}", self.guard(guard)) }
    }

    fn guard(&self, guard: Guard) -> String {
        let Guard::Test(at) = guard else { return (guard == Guard::Always).to_string() };
        let test = &self.summary.tests[at];
        let [yes, no] = match &test.query {
            Query::AtMost(number, bound) => ["<=", ">"].map(|sign| format!("{} {sign} {bound}", self.number(number))),
            Query::Case(term, name, _) => {
                let name = if name == Symbols::SET { "set" } else { name };
                ["is", "is not"].map(|verb| format!("{} {verb} {name}", self.term(*term)))
            }
        };
        let cases = [(yes, test.then), (no, test.otherwise)].into_iter().filter_map(|(answer, rest)| match rest {
            Guard::Never => None,
            Guard::Always => Some(answer),
            _ => Some(format!("{answer} and {}", self.guard(rest))),
        });
        match &cases.collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            both => format!("({})", both.join(" or ")),
        }
    }

    fn place(&self, span: Span) -> String {
        let file = self.program.sources.file(span.file);
        format!("{}:{}", file.path.file_name().unwrap_or_default().display(), file.position(span.start).0)
    }

    fn access(&self, access: &Use) -> String {
        let verb = match (access.work, access.writes) {
            (Work::Free, _) => "frees",
            (_, true) => "writes",
            (_, false) => "reads",
        };
        let range = match &access.size {
            Size::Bytes(bytes) => format!(" ({} bytes from {})", self.number(bytes), self.number(&access.start)),
            Size::Unknown if access.start != Number::default() => format!(" (from {})", self.number(&access.start)),
            Size::Whole | Size::Unknown => String::new(),
        };
        let on = match (access.on, access.work) {
            (Some(party), _) => format!("on {}", self.party(party)),
            (None, Work::Mpi) => "in MPI".into(),
            (None, _) => "on the host".into(),
        };
        let after: Vec<_> = access.after.iter().map(|party| self.party(*party)).collect();
        let after = if after.is_empty() { String::new() } else { format!(" after {}", after.join(" and ")) };
        let (buffer, when, place) = (self.term(access.buffer), self.when(access.guard), self.place(access.span));
        format!("{verb} {buffer}{range} {on}{after}{when}, at {place}")
    }
}
