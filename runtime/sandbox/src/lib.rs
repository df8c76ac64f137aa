//! The operating-system wall around a task.
