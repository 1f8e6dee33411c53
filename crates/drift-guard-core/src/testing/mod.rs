//! The property suite that every store must pass. Outside the public contract.
