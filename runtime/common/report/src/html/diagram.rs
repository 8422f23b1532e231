//! The picture of a race. Time runs down, a column is a lane, and each row has its call and its source beside it.

use std::fmt::{self, Write};

use super::{Text, excerpts::Excerpts};
use crate::timeline::{Lane, Peer, Place, Step, StepKind, StreamNames, Timeline};

/// Sizes in pixels. `page.css` gives the rows of text the same heights.
const HEADER: i32 = 52;
const ROW: i32 = 28;
const COLUMN: i32 = 92;
const NODE: i32 = 6;

/// A log could hold any number of steps. The two accesses are always drawn.
const MOST_STEPS: usize = 200;

const LEGEND: &str = concat!(
    r#"<figcaption><span class="key earlier"></span>earlier access, in flight"#,
    r#"<span class="key later"></span>later access<span class="key wait"></span>wait that happened"#,
    r#"<span class="key missing"></span>missing edge"#,
    r#"<span class="key message"></span>the peer's matching call</figcaption>"#,
);

enum Row<'a> {
    Step(&'a Step),
    /// Where the edge belongs: just before the later access.
    Missing {
        from: Lane,
        to: Lane,
    },
    /// The call that matches the step above, which is on this lane.
    Peer(&'a Peer, Lane),
}

pub struct Diagram<'a> {
    timeline: &'a Timeline,
    lanes: Vec<Lane>,
    rows: Vec<Row<'a>>,
}

impl<'a> Diagram<'a> {
    /// `None` if there is nothing to draw.
    pub fn new(timeline: &'a Timeline) -> Option<Self> {
        let (mut lanes, mut rows, mut earlier) = (vec![Lane::Host], Vec::new(), None);
        for (index, step) in timeline.steps.iter().enumerate() {
            match (&step.kind, earlier) {
                (StepKind::Earlier, _) => earlier = Some(step.lane),
                (StepKind::Later, Some(from)) if from != step.lane => rows.push(Row::Missing { from, to: step.lane }),
                (StepKind::Later, _) => {}
                _ if index + MOST_STEPS < timeline.steps.len() => continue,
                (StepKind::Wait(waited), _) => lanes.extend(waited.iter().take(MOST_STEPS)),
                // Work before the first wait or access has no bearing on the race.
                (StepKind::Work, _) if rows.is_empty() => continue,
                (StepKind::Work, _) => {}
            }
            lanes.push(step.lane);
            rows.push(Row::Step(step));
            rows.extend(timeline.peer.iter().filter(|peer| peer.step == index).map(|peer| Row::Peer(peer, step.lane)));
        }
        // MPI's lanes come last, next to other ranks.
        lanes.sort_by_key(|&lane| (matches!(lane, Lane::Origin(_)), lane == Lane::Mpi, lane));
        lanes.dedup();
        (!rows.is_empty()).then_some(Self { timeline, lanes, rows })
    }

    pub fn write(&self, out: &mut String, excerpts: &Excerpts) -> fmt::Result {
        let width = COLUMN * (self.lanes.len() as i32 + i32::from(self.timeline.peer.is_some()));
        let height = HEADER + ROW * self.rows.len() as i32;
        write!(out, r#"<figure><div class="timeline"><svg width="{width}" height="{height}" role="img" "#)?;
        writeln!(out, r#"aria-label="The lanes of the steps that are listed beside it">"#)?;
        self.draw_lanes(out, height)?;
        self.draw_flight(out)?;
        for (index, row) in self.rows.iter().enumerate() {
            self.draw_row(out, row, y(index))?;
        }
        writeln!(out, "</svg><ol>")?;
        for (index, row) in self.rows.iter().enumerate() {
            let is_stale = matches!(row, Row::Step(step) if self.missed_by(step, y(index)).is_some());
            write_row(
                out,
                row,
                if is_stale { "<em>its event is too early</em>" } else { "" },
                &self.timeline.names,
                excerpts,
            )?;
        }
        writeln!(out, "</ol></div>{LEGEND}</figure>")
    }

    fn x(&self, lane: Lane) -> i32 {
        centre(self.lanes.iter().position(|&other| other == lane).unwrap_or(0))
    }

    fn draw_lanes(&self, out: &mut String, height: i32) -> fmt::Result {
        let own = self.timeline.rank.map_or_else(|| "process".to_owned(), |rank| format!("rank {rank}"));
        let local = self.lanes.partition_point(|lane| !matches!(lane, Lane::Origin(_)));
        let mut groups = vec![(own, 0, &self.lanes[..local])];
        let others =
            self.lanes[local..].iter().copied().chain(self.timeline.peer.iter().map(|peer| Lane::Origin(peer.rank)));
        groups.extend((local..).zip(others).map(|(column, rank)| (name(rank), column, &[Lane::Mpi][..])));
        for (title, first, lanes) in groups {
            let (left, width) = (COLUMN * first as i32 + 3, COLUMN * lanes.len() as i32 - 6);
            writeln!(out, r#"<rect class="rank" x="{left}" width="{width}" height="{height}" rx="6"/>"#)?;
            writeln!(out, r#"<text class="title" x="{}" y="18">{title}</text>"#, left + width / 2)?;
            for (index, &lane) in lanes.iter().enumerate() {
                let x = centre(first + index);
                writeln!(
                    out,
                    r#"<text x="{x}" y="40">{}</text><path class="lane" d="M{x} {HEADER}V{height}"/>"#,
                    Text(&self.timeline.names.get(&lane).cloned().unwrap_or_else(|| name(lane)))
                )?;
            }
        }
        Ok(())
    }

    /// The height and the lane of one of the two accesses.
    fn access(&self, kind: StepKind) -> Option<(i32, Lane)> {
        self.rows.iter().enumerate().find_map(|(index, row)| match row {
            Row::Step(step) if step.kind == kind => Some((y(index), step.lane)),
            _ => None,
        })
    }

    /// The earlier access may last until the later one and beyond.
    fn draw_flight(&self, out: &mut String) -> fmt::Result {
        let Some(((top, lane), (bottom, _))) = self.access(StepKind::Earlier).zip(self.access(StepKind::Later)) else {
            return Ok(());
        };
        writeln!(out, r#"<path class="flight" d="M{} {top}V{bottom}"/>"#, self.x(lane))
    }

    /// If the step at this height is a wait that would have ordered the two had it covered the earlier access, then
    /// that access. Such a wait is for an event that was recorded before it.
    fn missed_by(&self, step: &Step, y: i32) -> Option<(i32, Lane)> {
        let ((top, from), (bottom, to)) = self.access(StepKind::Earlier).zip(self.access(StepKind::Later))?;
        let is_aimed = matches!(&step.kind, StepKind::Wait(waited) if waited.contains(&from));
        (is_aimed && (top..bottom).contains(&y) && [Lane::Host, to].contains(&step.lane)).then_some((top, from))
    }

    fn draw_row(&self, out: &mut String, row: &Row, y: i32) -> fmt::Result {
        match *row {
            Row::Step(step) => self.draw_step(out, step, y),
            Row::Missing { from, to } => {
                // Only the host can wait for MPI, or before it calls MPI.
                let is_mpi = |lane| matches!(lane, Lane::Mpi | Lane::Request(_) | Lane::Origin(_));
                let waiter = if (is_mpi(from) || is_mpi(to)) && from != Lane::Host { Lane::Host } else { to };
                arrow(out, "missing", self.x(from), self.x(waiter), y)
            }
            Row::Peer(peer, lane) => {
                let (own, other) = (self.x(lane), centre(self.lanes.len()));
                writeln!(out, r#"<path class="queued" d="M{own} {}V{y}"/>"#, y - ROW + NODE)?;
                if peer.sends { arrow(out, "message", other, own, y) } else { arrow(out, "message", own, other, y) }?;
                node(out, "message", other, y)
            }
        }
    }

    fn draw_step(&self, out: &mut String, step: &Step, y: i32) -> fmt::Result {
        let x = self.x(step.lane);
        if let StepKind::Wait(waited) = &step.kind {
            for &lane in waited.iter().take(MOST_STEPS).filter(|&&lane| lane != step.lane) {
                let mut from = self.x(lane);
                if let Some((top, _)) = self.missed_by(step, y).filter(|&(_, missed)| missed == lane) {
                    let (start, bend) = (from, from + (x - from).signum() * COLUMN / 3);
                    writeln!(out, r#"<path class="wait shaft" d="M{start} {}H{bend}V{y}"/>"#, top - ROW / 2)?;
                    from = bend;
                }
                arrow(out, "wait", from, x, y)?;
            }
        } else if !matches!(step.lane, Lane::Host | Lane::Origin(_) | Lane::Peer(_)) {
            writeln!(out, r#"<path class="queued" d="M{} {y}H{x}"/>"#, self.x(Lane::Host))?;
        }
        node(out, class(&step.kind), x, y)
    }
}

fn write_row(out: &mut String, row: &Row, remark: &str, names: &StreamNames, excerpts: &Excerpts) -> fmt::Result {
    let (class, what, place): (_, _, Option<&Place>) = match *row {
        Row::Step(step) => (class(&step.kind), step.what.as_str(), step.place.as_ref()),
        Row::Peer(peer, _) => ("message", peer.what.as_deref().unwrap_or("its matching call"), peer.place.as_ref()),
        Row::Missing { from, .. } => {
            let lane = names.get(&from).cloned().unwrap_or_else(|| phrase(from));
            return writeln!(out, r#"<li class="missing">nothing waits for {} here</li>"#, Text(&lane));
        }
    };
    let source = place.map(|place| excerpts.link(place)).unwrap_or_default();
    writeln!(out, r#"<li class="{class}"><b title="{0}">{0}</b>{source}{remark}</li>"#, Text(what))
}

fn centre(column: usize) -> i32 {
    COLUMN * column as i32 + COLUMN / 2
}

fn y(row: usize) -> i32 {
    HEADER + ROW * row as i32 + ROW / 2
}

fn node(out: &mut String, class: &str, x: i32, y: i32) -> fmt::Result {
    writeln!(out, r#"<circle class="{class}" cx="{x}" cy="{y}" r="{NODE}"/>"#)
}

fn arrow(out: &mut String, class: &str, from: i32, to: i32, y: i32) -> fmt::Result {
    let back = (from - to).signum();
    let (tip, length) = (to + back * NODE, back * 9);
    write!(out, r#"<g class="{class}"><path class="shaft" d="M{from} {y}H{}"/>"#, tip + length)?;
    writeln!(out, r#"<path class="tip" d="M{tip} {y}l{length} -5v10z"/></g>"#)
}

fn class(kind: &StepKind) -> &'static str {
    match kind {
        StepKind::Work => "work",
        StepKind::Earlier => "earlier",
        StepKind::Later => "later",
        StepKind::Wait(_) => "wait",
    }
}

fn name(lane: Lane) -> String {
    match lane {
        Lane::Host => "host".to_owned(),
        Lane::Mpi => "MPI".to_owned(),
        Lane::DefaultStream => "default stream".to_owned(),
        Lane::Stream(number) => format!("stream {number}"),
        Lane::Request(number) => format!("request {number}"),
        Lane::Origin(rank) | Lane::Peer(Some(rank)) => format!("rank {rank}"),
        Lane::Process(_) | Lane::Peer(None) => "other process".to_owned(),
    }
}

fn phrase(lane: Lane) -> String {
    if matches!(lane, Lane::Host | Lane::DefaultStream) { format!("the {}", name(lane)) } else { name(lane) }
}
