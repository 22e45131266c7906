//! The picture of the fabric: a row of switches for each level, each cable in the colour of its result, and those that findings name.

use rdmatrix_diagnose::{Assessment, Direction, Finding, Scope, Severity, Status, TracedCable};
use rdmatrix_run::Run;
use rdmatrix_topology::{Link, Topology};
use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::PI;
use std::fmt::Write;

const WIDTH: usize = 1140;
/// In pixels. A row with more switches than then fit makes the picture scroll.
const LEAST_STEP: usize = 18;
const ROW_HEIGHT: usize = 130;
const LETTER_WIDTH: usize = 7;
const LONGEST_LABEL: usize = 22;
/// Beyond this, the picture would be of no use, and would slow the page.
const MOST_SWITCHES: usize = 1500;
const MOST_PLAIN_CABLES: usize = 6000;
/// The places along its line that a cable's number tries, until it has this much room.
const PLACES_OF_NUMBER: [f64; 7] = [0.5, 0.32, 0.68, 0.18, 0.41, 0.59, 0.25];
const ROOM_OF_NUMBER: f64 = 22.0;

/// A finding or an incident.
pub struct Marked<'a> {
    pub number: usize,
    /// `error`, `warning` or `waived`.
    pub tone: &'static str,
    pub scope: Scope,
    pub direction: Direction,
    pub switches: &'a [String],
    pub links: &'a [Link],
}

pub struct Fabric<'a> {
    pub run: &'a Run,
    /// Each with the levels of its two switches.
    pub traced: Vec<(&'a TracedCable, [usize; 2])>,
    pub results: Vec<(&'a Link, Status)>,
    /// The gravest first.
    pub marked: Vec<Marked<'a>>,
}

pub struct Switch {
    pub name: String,
    pub label: String,
    pub x: usize,
    pub y: usize,
    /// Where its label begins, which is below a leaf and above any other.
    pub label_y: usize,
    pub is_leaf: bool,
    /// That of its gravest finding, or empty.
    pub severity: &'static str,
    pub is_named: bool,
}

/// The cables of a finding between two switches.
pub struct Mark {
    pub finding: usize,
    pub severity: &'static str,
    pub title: String,
    pub from: (usize, usize),
    pub to: (usize, usize),
    /// Where its number stands.
    pub middle: (usize, usize),
    /// The data of a path. Empty if both directions are at fault.
    pub arrow: String,
}

pub struct Picture {
    pub width: usize,
    pub height: usize,
    /// The labels stand upright, since they have no room side by side.
    pub is_dense: bool,
    pub is_traced: bool,
    /// It shows hosts that are cabled to each other, in the place of switches.
    pub is_of_hosts: bool,
    pub switches: Vec<Switch>,
    /// The cables with each result, as the data of one path. Those that have none have an empty name.
    pub cables: BTreeMap<&'static str, String>,
    pub marks: Vec<Mark>,
}

/// The switches with their levels, and which of them are joined.
#[derive(Default)]
struct Graph {
    levels: BTreeMap<String, usize>,
    joined: BTreeSet<[String; 2]>,
    /// The switches at the ends of each traced cable.
    traced: BTreeMap<Link, [String; 2]>,
    /// The switches that are known only by the address of one of their cables.
    unnamed: BTreeSet<String>,
}

impl Graph {
    fn of_topology(topology: &Topology) -> Self {
        let mut graph = Self::default();
        for switch in &topology.switches {
            graph
                .levels
                .insert(switch.name.clone(), switch.level as usize);
            graph.joined.extend(
                switch
                    .children
                    .iter()
                    .map(|child| [topology.switches[*child].name.clone(), switch.name.clone()]),
            );
        }
        graph
    }

    fn add_direct_cables(&mut self, run: &Run) {
        for ends in run.direct_cables() {
            let names = ends.map(|port| run.host_of(port).name.clone());
            self.levels.extend(names.clone().map(|name| (name, 0)));
            self.joined.insert(names);
        }
    }

    fn add_traces(&mut self, traced: &[(&TracedCable, [usize; 2])]) {
        let mut addresses: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
        for &(cable, levels) in traced {
            for (switch, end) in cable
                .switches
                .iter()
                .zip([&cable.link.from, &cable.link.to])
            {
                if let Some(name) = switch.address.as_ref().filter(|_| switch.node.is_none()) {
                    addresses.entry(name).or_default().extend(&end.address);
                }
            }
            let names = cable
                .switches
                .each_ref()
                .map(|end| end.node.clone().unwrap_or_else(|| end.to_string()));
            self.levels.extend(names.clone().into_iter().zip(levels));
            self.joined.insert(names.clone());
            self.traced.insert(cable.link.clone(), names);
        }
        addresses.retain(|name, of_cables| of_cables.len() > 1 && of_cables.contains(name));
        self.unnamed = addresses.into_keys().cloned().collect();
    }

    fn ends(&self, link: &Link) -> Option<[String; 2]> {
        self.traced
            .get(link)
            .cloned()
            .or_else(|| Some([link.from.node.clone()?, link.to.node.clone()?]))
    }
}

fn label(name: &str) -> String {
    let extra = name.chars().count().saturating_sub(LONGEST_LABEL);
    if extra == 0 {
        name.to_owned()
    } else {
        format!("…{}", name.chars().skip(extra + 1).collect::<String>())
    }
}

fn lay_out(graph: &Graph, is_traced: bool) -> Picture {
    let mut rows: BTreeMap<usize, Vec<&String>> = BTreeMap::new();
    for (name, level) in &graph.levels {
        rows.entry(*level).or_default().push(name);
    }
    let widest = rows.values().map(Vec::len).max().unwrap_or(1);
    let longest = LETTER_WIDTH
        * graph
            .levels
            .keys()
            .map(|name| label(name).chars().count())
            .max()
            .unwrap_or(0);
    let width = WIDTH.max(widest * LEAST_STEP);
    let is_dense = width / widest < longest + 8;
    let margin = if is_dense { longest + 16 } else { 28 };
    let (mut switches, count) = (Vec::new(), rows.len());
    for (row, mut names) in rows.into_values().rev().enumerate() {
        names.sort_by(|a, b| natord::compare(a, b));
        let (y, is_leaf) = (margin + row * ROW_HEIGHT, row + 1 == count);
        for (place, name) in names.iter().enumerate() {
            let x = width * (2 * place + 1) / (2 * names.len());
            let label_y = if is_leaf { y + 14 } else { y - 12 };
            switches.push(Switch {
                name: name.to_string(),
                label: if graph.unnamed.contains(*name) {
                    "unnamed".to_owned()
                } else {
                    label(name)
                },
                x,
                y,
                label_y,
                is_leaf,
                severity: "",
                is_named: false,
            });
        }
    }
    let height = 2 * margin + (count - 1) * ROW_HEIGHT;
    Picture {
        width,
        height,
        is_dense,
        is_traced,
        is_of_hosts: false,
        switches,
        cables: BTreeMap::new(),
        marks: Vec::new(),
    }
}

/// Puts the hosts on an ellipse, so that no cable runs through a third.
fn bend_into_ring(picture: &mut Picture) {
    const HEIGHT: usize = 300;
    let (count, middle) = (picture.switches.len() as f64, picture.width as f64 / 2.0);
    for (place, host) in picture.switches.iter_mut().enumerate() {
        let (down, right) = (PI * (1.0 + 2.0 * place as f64 / count)).sin_cos();
        host.x = (middle + right * (60.0 * count).min(0.8 * middle)) as usize;
        host.y = (HEIGHT as f64 * (0.5 + 0.38 * down)) as usize;
        host.label_y = if down > 0.1 { host.y + 20 } else { host.y - 12 };
    }
    (picture.height, picture.is_dense, picture.is_of_hosts) = (HEIGHT, false, true);
}

type Point = (usize, usize);

fn along(from: Point, to: Point, share: f64) -> (f64, f64) {
    let between = |from: usize, to: usize| from as f64 + share * (to as f64 - from as f64);
    (between(from.0, to.0), between(from.1, to.1))
}

/// Near the line's far end.
fn arrow(from: Point, to: Point) -> String {
    let (dx, dy) = (to.0 as f64 - from.0 as f64, to.1 as f64 - from.1 as f64);
    let length = dx.hypot(dy).max(1.0);
    let ((x, y), (dx, dy)) = (
        along(from, to, 1.0 - 10.0 / length),
        (dx / length, dy / length),
    );
    let corner = |side: f64| (x - 15.0 * dx + side * dy, y - 15.0 * dy - side * dx);
    let ((ax, ay), (bx, by)) = (corner(7.0), corner(-7.0));
    format!("M{x:.0} {y:.0}L{ax:.0} {ay:.0}L{bx:.0} {by:.0}Z")
}

impl Picture {
    fn point(&self, switch: usize) -> Point {
        (self.switches[switch].x, self.switches[switch].y)
    }

    fn free_place(&self, from: Point, to: Point) -> Point {
        let is_free = |(x, y): &(f64, f64)| {
            self.marks.iter().all(|other| {
                (other.middle.0 as f64 - x).hypot(other.middle.1 as f64 - y) >= ROOM_OF_NUMBER
            })
        };
        let places = PLACES_OF_NUMBER.map(|share| along(from, to, share));
        let (x, y) = places.into_iter().find(is_free).unwrap_or(places[0]);
        (x as usize, y as usize)
    }

    /// Cables that join the same two switches share a line, which has the worst of their results.
    fn draw_cables(
        &mut self,
        graph: &Graph,
        places: &BTreeMap<String, usize>,
        results: &[(&Link, Status)],
    ) {
        let mut worst: BTreeMap<[String; 2], Status> = BTreeMap::new();
        for (link, status) in results {
            if let Some(mut names) = graph.ends(link) {
                names.sort();
                let known = worst.entry(names).or_insert(*status);
                *known = (*known).max(*status);
            }
        }
        let sorted = |[a, b]: &[String; 2]| [a.min(b).clone(), a.max(b).clone()];
        for names in graph.joined.iter().map(sorted).collect::<BTreeSet<_>>() {
            let [from, to] = names.each_ref().map(|name| self.point(places[name]));
            let path = self
                .cables
                .entry(worst.get(&names).map_or("", |status| status.name()))
                .or_default();
            let _ = write!(path, "M{} {}L{} {}", from.0, from.1, to.0, to.1);
        }
    }

    fn mark(&mut self, graph: &Graph, places: &BTreeMap<String, usize>, marked: &Marked<'_>) {
        let switches = marked
            .switches
            .iter()
            .filter(|_| marked.scope == Scope::Switch);
        for place in switches.filter_map(|name| places.get(name)) {
            (
                self.switches[*place].severity,
                self.switches[*place].is_named,
            ) = (marked.tone, true);
        }
        for link in marked.links.iter().filter(|_| marked.scope == Scope::Link) {
            let Some([Some(&a), Some(&b)]) = graph
                .ends(link)
                .map(|names| names.map(|name| places.get(&name)))
            else {
                continue;
            };
            (self.switches[a].is_named, self.switches[b].is_named) = (true, true);
            let (from, to) = (self.point(a), self.point(b));
            self.marks.push(Mark {
                finding: marked.number,
                severity: marked.tone,
                title: link.to_string(),
                from,
                to,
                middle: self.free_place(from, to),
                arrow: if marked.direction == Direction::Both {
                    String::new()
                } else {
                    arrow(from, to)
                },
            });
        }
    }
}

/// `None` unless a topology or traces show switches that are joined, or hosts are cabled to each other.
pub fn of(fabric: &Fabric<'_>) -> Option<Picture> {
    let is_traced = !fabric.traced.is_empty();
    let topology = fabric.run.topology.as_ref().filter(|_| !is_traced);
    let mut graph = topology.map(Graph::of_topology).unwrap_or_default();
    graph.add_traces(&fabric.traced);
    let is_of_hosts = graph.joined.is_empty();
    if is_of_hosts {
        graph.add_direct_cables(fabric.run);
    }
    if graph.joined.is_empty() || graph.levels.len() > MOST_SWITCHES {
        return None;
    }
    let mut picture = lay_out(&graph, is_traced);
    if is_of_hosts {
        bend_into_ring(&mut picture);
    }
    let numbered = picture.switches.iter().enumerate();
    let places: BTreeMap<_, _> = numbered
        .map(|(index, switch)| (switch.name.clone(), index))
        .collect();
    if graph.joined.len() <= MOST_PLAIN_CABLES {
        picture.draw_cables(&graph, &places, &fabric.results);
    }
    // The gravest is drawn last, on top.
    for marked in fabric.marked.iter().rev() {
        picture.mark(&graph, &places, marked);
    }
    Some(picture)
}

pub fn of_run(assessment: &Assessment<'_>, findings: &[Finding]) -> Option<Picture> {
    let mut marked = Vec::new();
    for (number, finding) in (1..)
        .zip(findings)
        .filter(|(_, own)| own.severity != Severity::Note)
    {
        marked.push(Marked {
            number,
            tone: if finding.waived.is_some() {
                "waived"
            } else {
                finding.severity.name()
            },
            scope: finding.scope,
            direction: finding.direction,
            switches: &finding.switches,
            links: &finding.issue.suspect.links,
        });
    }
    of(&Fabric {
        run: assessment.run,
        traced: assessment.traced_cables().collect(),
        results: assessment
            .cables()
            .iter()
            .map(|row| (&row.link, row.status))
            .collect(),
        marked,
    })
}
