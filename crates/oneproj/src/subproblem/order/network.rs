//! Flows on the graph of an order, by pushing and relabelling (Goldberg and Tarjan 1988).
//!
//! Any amount may flow along an edge from its low end to its high end, and only what has flowed can go back. A node's
//! excess is its supply plus what it takes in, less what it sends on. Excess that can reach no deficit marks a minimum cut.

use crate::context::{Context, Stopped};

/// The size from which a region is worth a look at the run's limits.
const LARGE: usize = 256;
/// The visits to each node between two searches for exact labels.
const VISITS_PER_SEARCH: usize = 8;
/// The label of a node from which no way to a sink is known, and of one on the far side of a cut.
const STRANDED: u32 = u32::MAX - 1;
const CUT: u32 = u32::MAX;

/// Where excess goes. Downwards, deficits and excesses swap their parts.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Down,
    Up,
}

impl Way {
    pub fn sign(self) -> f64 {
        if self == Self::Up { 1.0 } else { -1.0 }
    }
}

/// An edge as one of its ends sees it.
#[derive(Clone, Copy, Default)]
struct Arc {
    head: u32,
    /// Twice the edge's number, plus its [`Way`].
    code: u32,
}

impl Arc {
    fn edge(self) -> usize {
        self.code as usize / 2
    }

    fn leads(self, way: Way) -> bool {
        self.code % 2 == way as u32
    }

    fn sign(self) -> f64 {
        f64::from(self.code % 2) * 2.0 - 1.0
    }
}

pub struct Network {
    /// The arcs of each node. Those across a cut have been dropped.
    spans: Vec<[u32; 2]>,
    arcs: Vec<Arc>,
    pub flows: Vec<f64>,
    pub excess: Vec<f64>,
    /// No more than each node's distance from a sink.
    labels: Vec<u32>,
    /// The nodes in the order of the last search, and the arcs by which [`connect`](Self::connect) reached them.
    queue: Vec<u32>,
    tree: Vec<Arc>,
}

impl Network {
    /// Each edge is `[low, high]`.
    pub fn new(nodes: usize, edges: impl ExactSizeIterator<Item = [u32; 2]> + Clone) -> Self {
        let (mut spans, mut arcs, mut total) =
            (vec![[0; 2]; nodes], vec![Arc::default(); 2 * edges.len()], 0);
        edges.clone().flatten().for_each(|node| spans[node as usize][1] += 1);
        for span in &mut spans {
            (*span, total) = ([total; 2], total + span[1]);
        }
        for ([low, high], edge) in edges.clone().zip(0..) {
            for (tail, head, way) in [(low, high, Way::Up), (high, low, Way::Down)] {
                let end = &mut spans[tail as usize][1];
                arcs[*end as usize] = Arc { head, code: 2 * edge + way as u32 };
                *end += 1;
            }
        }
        let (flows, excess) = (vec![0.0; edges.len()], vec![0.0; nodes]);
        Self { spans, arcs, flows, excess, labels: vec![0; nodes], queue: Vec::new(), tree: Vec::new() }
    }

    fn span(&self, node: u32) -> std::ops::Range<usize> {
        let [first, end] = self.spans[node as usize];
        first as usize..end as usize
    }

    /// Drops the arcs of `node` whose heads it does not `keep`. What flowed on them is forgotten.
    pub fn retain(&mut self, node: u32, keep: impl Fn(u32) -> bool) {
        let span = self.span(node);
        let mut end = span.start;
        for at in span {
            let arc = self.arcs[at];
            if keep(arc.head) {
                self.arcs[end] = arc;
                end += 1;
            } else {
                self.flows[arc.edge()] = 0.0;
            }
        }
        self.spans[node as usize][1] = end as u32;
    }

    /// Sorts `nodes`, which no arc leaves, into connected parts, each in the order of a search. Returns their sizes.
    pub fn connect(&mut self, nodes: &mut [u32]) -> Vec<usize> {
        nodes.iter().for_each(|&node| self.labels[node as usize] = STRANDED);
        self.queue.clear();
        self.tree.resize(self.spans.len(), Arc::default());
        let mut sizes = Vec::new();
        for &root in &*nodes {
            if std::mem::replace(&mut self.labels[root as usize], 0) == 0 {
                continue;
            }
            let (first, mut next) = (self.queue.len(), self.queue.len());
            self.queue.push(root);
            while let Some(&node) = self.queue.get(next) {
                next += 1;
                for arc in &self.arcs[self.span(node)] {
                    if std::mem::replace(&mut self.labels[arc.head as usize], 0) != 0 {
                        self.tree[arc.head as usize] = Arc { head: node, code: arc.code ^ 1 };
                        self.queue.push(arc.head);
                    }
                }
            }
            sizes.push(next - first);
        }
        nodes.copy_from_slice(&self.queue);
        sizes
    }

    /// Gives the `nodes` of one [connected](Self::connect) part their `supply`, and passes each excess or deficit
    /// towards the first as far as it can go. On a tree that is a maximum flow.
    pub fn supply(&mut self, nodes: &[u32], supply: impl Fn(usize) -> f64) {
        for &node in nodes {
            let sent: f64 =
                self.arcs[self.span(node)].iter().map(|arc| arc.sign() * self.flows[arc.edge()]).sum();
            self.excess[node as usize] = supply(node as usize) - sent;
        }
        for &node in nodes[1..].iter().rev() {
            let arc = self.tree[node as usize];
            let change = (arc.sign() * self.excess[node as usize]).max(-self.flows[arc.edge()]);
            self.send(node, arc, change);
        }
    }

    /// Makes this `change` to the flow on an `arc` of `node`.
    fn send(&mut self, node: u32, arc: Arc, change: f64) {
        self.flows[arc.edge()] += change;
        self.excess[node as usize] -= arc.sign() * change;
        self.excess[arc.head as usize] += arc.sign() * change;
    }

    /// Finds the least set of `nodes` that is closed this `way` and has the greatest supply, among those that hold all
    /// that are `forced` and none that is `barred`. Moves it to their front, cuts it off and returns its size.
    /// `None` if there is no such set.
    pub fn cut(
        &mut self,
        nodes: &mut [u32],
        way: Way,
        forced: impl Fn(usize) -> bool,
        barred: impl Fn(usize) -> bool,
        context: &Context,
    ) -> Result<Option<usize>, Stopped> {
        nodes.iter().for_each(|&node| self.labels[node as usize] = 0);
        self.mark(nodes, |_, node| forced(node), |_, arc| arc.leads(way));
        for at in 0..self.queue.len() {
            let node = self.queue[at];
            if barred(node as usize) {
                return Ok(None);
            }
            for at in self.span(node) {
                let arc = self.arcs[at];
                if self.labels[arc.head as usize] != CUT {
                    self.send(node, arc, -self.flows[arc.edge()]);
                }
            }
        }
        let is_active =
            |network: &Self, node: usize| way.sign() * network.excess[node] > 0.0 && !barred(node);
        loop {
            if nodes.len() >= LARGE {
                context.check()?;
            }
            self.measure(nodes, way, &barred);
            if !self.waves(way, is_active) {
                break;
            }
        }
        self.mark(nodes, is_active, |network, arc| arc.leads(way) || network.flows[arc.edge()] > 0.0);
        let mut count = 0;
        for at in 0..nodes.len() {
            if self.labels[nodes[at] as usize] == CUT {
                nodes.swap(at, count);
                count += 1;
            }
        }
        if count > 0 {
            let labels = std::mem::take(&mut self.labels);
            for (at, &node) in nodes.iter().enumerate() {
                self.retain(node, |head| (labels[head as usize] == CUT) == (at < count));
            }
            self.labels = labels;
        }
        Ok(Some(count))
    }

    /// Labels as [`CUT`], and queues, all that the open arcs reach from the seeds among `nodes`.
    fn mark(
        &mut self,
        nodes: &[u32],
        is_seed: impl Fn(&Self, usize) -> bool,
        is_open: impl Fn(&Self, Arc) -> bool,
    ) {
        self.queue.clear();
        for &node in nodes {
            if self.labels[node as usize] != CUT && is_seed(self, node as usize) {
                self.labels[node as usize] = CUT;
                self.queue.push(node);
            }
        }
        let mut next = 0;
        while let Some(&node) = self.queue.get(next) {
            next += 1;
            for at in self.span(node) {
                let arc = self.arcs[at];
                if self.labels[arc.head as usize] != CUT && is_open(self, arc) {
                    self.labels[arc.head as usize] = CUT;
                    self.queue.push(arc.head);
                }
            }
        }
    }

    /// Labels the nodes with their distances from a sink, and queues those that have one, nearest first.
    fn measure(&mut self, nodes: &[u32], way: Way, barred: impl Fn(usize) -> bool) {
        self.queue.clear();
        for &node in nodes {
            let label = &mut self.labels[node as usize];
            if *label != CUT {
                let is_sink = way.sign() * self.excess[node as usize] < 0.0 || barred(node as usize);
                *label = if is_sink { 0 } else { STRANDED };
                self.queue.extend(is_sink.then_some(node));
            }
        }
        let mut next = 0;
        while let Some(&node) = self.queue.get(next) {
            next += 1;
            let label = self.labels[node as usize] + 1;
            for arc in &self.arcs[self.span(node)] {
                if self.labels[arc.head as usize] == STRANDED
                    && (!arc.leads(way) || self.flows[arc.edge()] > 0.0)
                {
                    self.labels[arc.head as usize] = label;
                    self.queue.push(arc.head);
                }
            }
        }
    }

    /// Discharges the queued nodes, furthest first, until their labels are worth measuring anew. False if none is active.
    fn waves(&mut self, way: Way, is_active: impl Fn(&Self, usize) -> bool) -> bool {
        let mut work = 0;
        while work < VISITS_PER_SEARCH * self.queue.len() {
            let mut visits = 0;
            for at in (0..self.queue.len()).rev() {
                let node = self.queue[at];
                if is_active(self, node as usize) && self.labels[node as usize] < STRANDED {
                    visits += self.discharge(node, way);
                }
            }
            if visits == 0 {
                return false;
            }
            work += visits + self.queue.len();
        }
        work > 0
    }

    /// Pushes the excess of `node` to its nearest neighbours. Returns how often it scanned them.
    fn discharge(&mut self, node: u32, way: Way) -> usize {
        let mut scans = 0;
        loop {
            scans += 1;
            let (label, mut least) = (self.labels[node as usize], STRANDED);
            for at in self.span(node) {
                let arc = self.arcs[at];
                let (excess, flow) = (way.sign() * self.excess[node as usize], self.flows[arc.edge()]);
                if !arc.leads(way) && flow == 0.0 {
                    continue;
                }
                let theirs = self.labels[arc.head as usize];
                if theirs >= label {
                    least = least.min(theirs);
                    continue;
                }
                self.send(node, arc, if arc.leads(way) { excess } else { -excess.min(flow) });
                if self.excess[node as usize] == 0.0 {
                    return scans;
                }
            }
            if least as usize >= self.queue.len() {
                self.labels[node as usize] = STRANDED;
                return scans;
            }
            self.labels[node as usize] = least + 1;
        }
    }
}
