//! The daemon that runs the tasks placed on one node.
