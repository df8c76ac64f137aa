//! Replays a workload trace through the scheduling core.
