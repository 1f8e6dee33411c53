//! The mailbox for running LLM agents.
