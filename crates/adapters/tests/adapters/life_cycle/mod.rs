//! `Delivery`, with no runtime around it.

mod marks;
mod moments;
mod random_faults;
mod refusals;
mod saved;
