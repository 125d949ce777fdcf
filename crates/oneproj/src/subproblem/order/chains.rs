//! Pooling adjacent violators, for an order that is a set of chains.
//!
//! A pool takes its mean, clipped to its members' bounds. While it is below the pool before it, the two merge.

use std::hint::select_unpredictable;

use super::isotonic::{Isotonic, intersection};
use super::{Edge, Multipliers, NONE};
use crate::subproblem::constraints::clamp;

/// The links that a new pool looks at. More make fewer pools on noise, and are wasted on a steep rise.
const LOOK_AHEAD: usize = 16;

/// A coordinate, and the row that ties it to the one before it in its chain, or [`NONE`].
#[derive(Clone, Copy)]
struct Link {
    node: u32,
    row: u32,
}

/// Every coordinate, chain after chain, each from its lowest.
pub struct Chains(Vec<Link>);

#[derive(Clone, Copy)]
struct Pool {
    /// Its first link.
    first: usize,
    weight: f64,
    mean: f64,
    bounds: [f64; 2],
}

impl Pool {
    fn value(&self) -> f64 {
        clamp(self.mean, self.bounds[0], self.bounds[1])
    }

    fn merged(self, next: Self) -> Self {
        let weight = self.weight + next.weight;
        let mean = self.mean * (self.weight / weight) + next.mean * (next.weight / weight);
        Self { first: self.first, weight, mean, bounds: intersection(self.bounds, next.bounds) }
    }
}

/// Chains in the making: the link after each coordinate, and whether it has one before it.
pub struct Links {
    next: Vec<Link>,
    is_inner: Vec<bool>,
}

impl Links {
    pub fn new(nodes: usize) -> Self {
        Self { next: vec![Link { node: NONE, row: NONE }; nodes], is_inner: vec![false; nodes] }
    }

    /// False if `edge` would make a chain branch.
    #[inline(always)]
    pub fn add(&mut self, Edge { ends: [low, high], row }: Edge) -> bool {
        let next = &mut self.next[low as usize];
        let is_new = next.node == NONE && !std::mem::replace(&mut self.is_inner[high as usize], true);
        if is_new {
            *next = Link { node: high, row };
        }
        next.node == high
    }

    /// `None` if some close in a cycle.
    pub fn finish(self) -> Option<Chains> {
        let mut links = Vec::with_capacity(self.next.len());
        for (node, _) in (0..).zip(&self.is_inner).filter(|node| !node.1) {
            let mut link = Link { node, row: NONE };
            while link.node != NONE {
                links.push(link);
                link = self.next[link.node as usize];
            }
        }
        (links.len() == self.next.len()).then_some(Chains(links))
    }
}

impl Chains {
    /// The pool that begins at link `first` if only the next few count, and its end: the stretch with the least mean.
    /// Finding it takes no branch that noise would decide, which is where pooling one by one spends its time.
    #[inline]
    fn begin_pool(&self, problem: &Isotonic, first: usize) -> (Pool, usize) {
        let node = self.0[first].node as usize;
        let (mut weight, mean, bounds) = (problem.weight(node), problem.target(node), problem.bounds(node));
        let (mut pool, mut end, mut sum) = (Pool { first, weight, mean, bounds }, first + 1, weight * mean);
        let ahead = self.0[end..].iter().take(LOOK_AHEAD).take_while(|link| link.row != NONE);
        let ahead = ahead.map(|link| link.node as usize).take_while(|&node| problem.bounds(node) == bounds);
        if ahead.clone().next().is_some_and(|next| problem.target(next) < mean) {
            for (node, after) in ahead.zip(first + 2..) {
                (weight, sum) = (weight + problem.weight(node), sum + problem.pull(node, 0.0));
                end = select_unpredictable(sum / weight < pool.mean, after, end);
                pool.mean = if sum / weight < pool.mean { sum / weight } else { pool.mean };
            }
            pool.weight = self.0[first..end].iter().map(|link| problem.weight(link.node as usize)).sum();
        }
        (pool, end)
    }

    /// Writes the projection and its multipliers. False if the bounds contradict the order.
    pub fn project(&self, problem: &Isotonic, point: &mut [f64], multipliers: &mut Multipliers) -> bool {
        let (mut pools, mut offers): (Vec<Pool>, _) = (Vec::new(), Vec::new());
        let mut end = 0;
        while end < self.0.len() {
            let mut pool;
            (pool, end) = self.begin_pool(problem, end);
            while self.0[pool.first].row != NONE
                && let Some(last) = pools.pop_if(|last| last.value() > pool.value())
            {
                pool = last.merged(pool);
            }
            if pool.bounds[0] > pool.bounds[1] {
                return false;
            }
            pools.push(pool);
        }
        let mut rest = &self.0[..];
        for pool in pools.iter().rev() {
            let (before, links) = rest.split_at(pool.first);
            links.iter().for_each(|link| point[link.node as usize] = pool.value());
            balance(problem, links, pool, &mut offers, multipliers);
            rest = before;
        }
        true
    }
}

/// Finds the multipliers within a `pool`. Each link carries what the coordinates after it pull down with, but at a
/// tight bound it carries what those before it `offer`, and the bound takes the rest.
fn balance(
    problem: &Isotonic,
    links: &[Link],
    pool: &Pool,
    offers: &mut Vec<f64>,
    multipliers: &mut Multipliers,
) {
    let (level, mut flow) = (pool.value(), 0.0);
    offers.clear();
    if pool.bounds.contains(&level) {
        offers.extend(links.iter().scan(0.0, |offer: &mut f64, link| {
            Some(std::mem::replace(offer, (*offer + problem.pull(link.node as usize, level)).max(0.0)))
        }));
    }
    for (at, &Link { node, row }) in links.iter().enumerate().rev() {
        let node = node as usize;
        flow -= problem.pull(node, level);
        if let Some(&offer) = offers.get(at)
            && multipliers.hold(node, level, offer - flow)
        {
            flow = offer;
        }
        if at > 0 && flow > 0.0 {
            multipliers.tie(row, node, flow);
        }
    }
}
