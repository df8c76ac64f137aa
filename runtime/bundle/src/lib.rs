//! A folder as a list of hashed files, to lay out elsewhere.
