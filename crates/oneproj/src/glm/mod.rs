//! Generalised linear models: families, links, and the rows that they are fitted to.

pub(crate) mod family;
pub(crate) mod link;
