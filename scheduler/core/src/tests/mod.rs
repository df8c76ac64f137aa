//! Policy on a pretend clock.
