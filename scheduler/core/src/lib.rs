//! The scheduling core: events and the time go in, actions come out.
