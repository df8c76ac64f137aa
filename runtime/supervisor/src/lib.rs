//! Starts a task in its sandbox, holds it to its limits and says how it ended.
